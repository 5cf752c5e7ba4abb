// Reads the result of a forge call that was written as text, with no "@action". That is safe to accept, since a forge
// call has one action and no side effects.
import { isJsonObject, type JsonObject } from '../../../machines/json.js';
import type { Shape } from '../../define/schema/schema.js';
import { propertiesOf } from '../../define/schema/walk.js';
import { parseWhole } from './cursor.js';
import { createArgumentsParser } from './parser.js';
import { createPlainTextParser } from './plain-text.js';
import { PARAMS_KEYS } from './wrappers.js';

const OPENING = /^(?:(?:```\w{0,20}|<\|?tool_call\|?>)\s*){0,2}/;
const CLOSING = /(?:\s{0,20}(?:```|<\/tool_call>|<tool_call\|>)){1,2}$/;

/**
 * Returns the fields of a reply that is one JSON object and nothing else, apart from thinking, a fence and call tags.
 * The object is a call of `name`, or has only the result's own keys. An object among prose may be quoted data.
 */
export function readWrittenResult(reply: string, name: string, shape: Shape, nonce: string): JsonObject | undefined {
  const text = parseWhole(createPlainTextParser(nonce), reply).replace(OPENING, '').replace(CLOSING, '');
  const parsed = parseWhole(createArgumentsParser(name), text);
  if (!parsed.ok) return undefined;
  const { fields } = parsed;
  const args = PARAMS_KEYS.map((key) => fields[key]).find(isJsonObject);
  if (fields.name === name && args) return args;
  const keys = Object.keys(fields);
  const properties = propertiesOf(shape.json);
  return keys.length > 0 && keys.every((key) => Object.hasOwn(properties, key)) ? fields : undefined;
}
