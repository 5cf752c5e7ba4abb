import { isJsonObject, type JsonObject } from '../../../machines/json.js';
import { type Cursor, drive, type Reading, type StreamingParser } from './cursor.js';
import type { ParsedReply } from './draft.js';
import { decodeJson, JsonReader, SPACE } from './json-reader.js';
import { problems } from './problems.js';
import { ReplyReader } from './reply-reader.js';

export type ParsedArguments = { ok: true; fields: JsonObject } | { ok: false; problem: string };

/**
 * Finds the action objects and the tagged blocks in a model's text. It takes linear time, and its result doesn't depend
 * on how the text was cut into chunks.
 *
 * The reply is the first JSON object that has a string `"@action"`, at its top level or under `"call"`. It may also be
 * one array of such objects, bare or under `"calls"`. An array is always accepted, although the prompt and the schema
 * offer one only if the loop has a `parallel` action. An object with no action is skipped along with any action that is
 * nested in it, since it may be quoted data or an echoed schema.
 */
export function createReplyParser(nonce: string): StreamingParser<ParsedReply> {
  return drive((cursor) => new ReplyReader(cursor, nonce).read());
}

/** Reads a native tool call's arguments. Empty or null ones are `{}`; a string that holds an object is that object. */
export function createArgumentsParser(action: string): StreamingParser<ParsedArguments> {
  return drive((cursor) => readArguments(cursor, action));
}

function* readArguments(cursor: Cursor, action: string): Reading<ParsedArguments> {
  if (!(yield* cursor.readWhile(SPACE))) return { ok: true, fields: {} };
  const reader = new JsonReader(cursor, { placeOf: (_written, key) => ({ action, key }) });
  const value = yield* reader.readValue();
  if (reader.problem) return { ok: false, problem: reader.problem };
  if (yield* cursor.readWhile(SPACE)) return { ok: false, problem: problems.notAnObject };
  const fields = typeof value === 'string' ? decodeJson(value.trim() || '{}') : (value ?? {});
  return isJsonObject(fields) ? { ok: true, fields } : { ok: false, problem: problems.notAnObject };
}
