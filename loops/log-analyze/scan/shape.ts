import { excerpt } from '../log.js';
import type { Entry } from './entry.js';

const UUID = String.raw`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`;
const ID = String.raw`\b(?=[a-z]*[\d-])(?:${UUID}|0x[\da-f]+|(?=[a-f]*\d)[\da-f]{6,}\b|[a-z]*\d+[a-z]+\d[a-z\d]*)`;
/** Not the digit in a name such as `jk2_init`. */
const NUMBER = String.raw`\d(?:(?<![a-z\d]\d)\d*|\d*\b)(?:[.:]\d+)*`;
const VARIABLE = new RegExp(`${ID}|${NUMBER}`, 'gi');
const USER = /\b(invalid user |for user |user=)\S+/gi;
const SHAPE_LENGTH = 160;

/** A message with `#` for what changes between its occurrences: numbers, addresses, ids and user names. */
export function shapeOf({ message, kind, status }: Entry): string {
  const shape = excerpt(message, 0, SHAPE_LENGTH).replace(USER, '$1#').replace(VARIABLE, '#').trim();
  return kind === 'access' && status ? shape.replace(/#$/, String(status)) : shape;
}
