import { excerpt } from '../log.js';

const UUID = String.raw`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`;
const ID = String.raw`\b(?=[a-z]*[\d-])(?:${UUID}|0x[\da-f]+|(?=[a-f]*\d)[\da-f]{6,}\b|[a-z]*\d+[a-z]+\d[a-z\d]*)`;
/** Not the digit in a name such as `jk2_init`, nor a status. */
const NUMBER = String.raw`\d(?<!→ \d{1,3})(?:(?<![a-z\d]\d)\d*|\d*\b)(?:[.:]\d+)*`;
const VARIABLE = new RegExp(`${ID}|${NUMBER}`, 'gi');
const USER = /\b(invalid user |for user |user=)\S+/gi;
const SHAPE_LENGTH = 160;

/** A message with `#` for what changes between its occurrences: numbers, addresses, ids and user names. */
export function shapeOf(gist: string): string {
  const start = excerpt(gist, 0, SHAPE_LENGTH);
  return (/user/i.test(start) ? start.replace(USER, '$1#') : start).replace(VARIABLE, '#').trim();
}
