// Matches the engine's own sentences that have changed since formats 1 and 2. A replay ignores them, since they are no
// change in the user's loop.
import type { JsonObject } from '../../../machines/json.js';

const REWORDED = new RegExp(
  [
    /^For `.+`, write a long ".+" after the JSON object .+(\n<\|.+\|>\n<\|.+\|>)?\n*/,
    /\s{1,2}Respond in JSON format, starting with: .+/,
    /(\n\n?Your reply was rejected.+)? Start your reply with that object\./,
    /^(You work on the user's request in turns\.|Call tools until you have what you need,) .+/,
    /\nTake an action by calling its tool\. .+/,
    /<\|USER_QUERY_\w+\|>\n|\n<\|USER_QUERY_END_\w+\|>/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gm',
);

export function withoutReworded(parts: JsonObject): JsonObject {
  return JSON.parse(JSON.stringify(parts), (_, value: unknown) =>
    typeof value === 'string' ? value.replace(REWORDED, '').trimEnd() : value,
  );
}
