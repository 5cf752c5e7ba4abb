import { excerpt } from '../log.js';
import type { Entry } from './entry.js';

const VARIABLE = new RegExp(
  [
    String.raw`\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b`,
    String.raw`\b(?:0x[\da-f]+|(?=[a-f]*\d)[\da-f]{6,}\b)`,
    String.raw`\b(?=[a-z]*\d+[a-z]+\d)[a-z\d]+`,
    String.raw`(?:\b|(?<=_)|(?=\d+\b))\d+(?:[.:]\d+)*`,
    String.raw`(?<=\b(?:invalid user |for user |user=))\S+`,
  ].join('|'),
  'gi',
);
const SHAPE_LENGTH = 160;

/** A message with `#` for what changes between its occurrences: numbers, addresses, ids and user names. */
export function shapeOf({ message, kind, status }: Entry): string {
  const shape = excerpt(message, 0, SHAPE_LENGTH).replace(VARIABLE, '#').trim();
  return kind === 'access' && status ? shape.replace(/#$/, String(status)) : shape;
}
