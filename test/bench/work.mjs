// The work that every engine is given. A model's name tells the server what to play:
// `steps-10`, `field-200000`, `hold-1`, `parallel-4` (calls in one reply), `paced-300` (ms to the first word), `chat-20`
// or `words-200-10` (an answer of 200 tokens, 10 ms apart).
export const instruction = 'Use the tools, then say what you found.';
export const input = 'Add the numbers.';
export const descriptions = { add: 'Add two numbers.', save: 'Save a text.' };

export const SLOW_TOOL_MS = 500;

/** With a call's 8 chunks, a finish reason and the usage, a step is 30 chunks. */
export const thought =
  'I will add these two numbers first, and then look at the result to see what is left to do.'.match(/\S+\s*/g);
export const answer = thought.join('');

/** Text that doesn't repeat, as a model's wouldn't. */
export function longText(length) {
  let text = '';
  for (let index = 0; text.length < length; index++) text += `${Math.imul(index, 2_654_435_761).toString(36)} `;
  return text.slice(0, length);
}

export function listWords(count) {
  return Array.from({ length: count }, (_, index) =>
    ` ${Math.imul(index + 1, 2_654_435_761)
      .toString(36)
      .slice(-4)}`.slice(index === 0 ? 1 : 0),
  );
}
