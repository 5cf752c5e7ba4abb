import { platform } from '#platform';
import { StoreError } from './store.js';

/** This is close to the longest string that V8 can hold. */
const MAX_CHARS = 500_000_000;
const HEAP_BYTES_A_CHAR = 5;
/** A parsed value such as `[]` takes about twenty times the memory of its text. */
const HEAP_BYTES_A_VALUE = 100;
/** A file with more values than this must have `MIN_CHARS_A_VALUE` characters for each. A real run has about 15. */
const MANY_VALUES = 5_000_000;
const MIN_CHARS_A_VALUE = 8;
const MAX_DEPTH = 500;

function exportTooLarge(what: string): StoreError {
  return new StoreError(`The exported run is too large to read: it has more than ${what}.`);
}

/** Throws for JSON that would exhaust the heap or the stack once parsed. */
export function checkSize(json: string, heapBytes: number = platform.heapBytes()): void {
  const maxChars = Math.min(MAX_CHARS, heapBytes / HEAP_BYTES_A_CHAR);
  const maxValues = Math.min(heapBytes / HEAP_BYTES_A_VALUE, Math.max(MANY_VALUES, json.length / MIN_CHARS_A_VALUE));
  if (json.length > maxChars)
    throw exportTooLarge(`${Math.floor(maxChars / 1e6)} MB, which is what this heap can take`);
  let [values, depth, isInString] = [0, 0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') isInString = !isInString;
    else if (isInString) at += character === '\\' ? 1 : 0;
    else if (character === ']' || character === '}') depth--;
    else if (character === ',' || character === '[' || character === '{') {
      if (character !== ',' && ++depth > MAX_DEPTH) throw exportTooLarge(`${MAX_DEPTH} levels of nesting`);
      if (++values > maxValues) throw exportTooLarge(`${Math.floor(maxValues / 1e6)} million values`);
    }
  }
}
