// The validator compiles patterns in JavaScript's Unicode mode, which refuses spellings that other engines take.
import type { JsonObject } from '../../../machines/json.js';
import { objectIn } from '../json/loose-json.js';
import { mapChildren } from './walk.js';

/** A class, a property, an escape, a count, Python's named group, or a lone bracket. */
const PART = /\[(?:\\.|[^\\\]])*\]|\\[pPu]\{[^}]*\}|\\.|\{\d+(?:,\d*)?\}|\(\?P<|[{}\]]/gs;
/** Matches, inside a class, an escape or a hyphen that can't make a range because a set such as `\w` is beside it. */
const CLASS_PART = /\\[wdsWDS]-|-(?=\\[wdsWDS])|\\./gs;
const RESPELLED: Readonly<Record<string, string>> = {
  '\\A': '^',
  '\\Z': '$',
  '\\z': '$',
  '(?P<': '(?<',
  '{': '\\{',
  '}': '\\}',
  ']': '\\]',
};

export function withUnicodePatterns(schema: JsonObject): JsonObject {
  const { pattern, patternProperties } = schema;
  const respelled = Object.entries(objectIn(patternProperties)).map(([key, child]) => [toUnicodeMode(key), child]);
  const node = {
    ...schema,
    ...(typeof pattern === 'string' && { pattern: toUnicodeMode(pattern) }),
    ...(patternProperties && { patternProperties: Object.fromEntries(respelled) }),
  };
  return mapChildren(node, withUnicodePatterns);
}

function toUnicodeMode(pattern: string): string {
  return pattern.replace(PART, (part) =>
    part.startsWith('[')
      ? part.replace(CLASS_PART, (inner) => (inner.length === 2 ? escapeAsCodePoint(inner) : inner.replace('-', '\\-')))
      : (RESPELLED[part] ?? escapeAsCodePoint(part)),
  );
}

/** Rewrites an escaped sign, such as `\:`, as its code point, since Unicode mode refuses such escapes. */
function escapeAsCodePoint(part: string): string {
  return /^\\[^A-Za-z\d]$/.test(part) ? `\\u{${part.charCodeAt(1).toString(16)}}` : part;
}
