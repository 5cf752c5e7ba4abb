import { StoreError } from './store.js';

const MAX_EXPORT_LENGTH = 100_000_000;
/** Parsed, `[]` takes twenty times the room of its text. A real run has a value for about every 15 characters. */
const MAX_VALUES = 5_000_000;
const MAX_DEPTH = 500;

function exportTooLarge(what = `${MAX_EXPORT_LENGTH / 1e6} MB`): StoreError {
  return new StoreError(`The exported run is too large to read: it has more than ${what}.`);
}

/** Throws for JSON that would exhaust the heap or the stack once parsed. */
export function checkSize(json: string): void {
  if (json.length > MAX_EXPORT_LENGTH) throw exportTooLarge();
  let [values, depth, isInString] = [0, 0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') isInString = !isInString;
    else if (isInString) at += character === '\\' ? 1 : 0;
    else if (character === ']' || character === '}') depth--;
    else if (character === ',' || character === '[' || character === '{') {
      if (character !== ',' && ++depth > MAX_DEPTH) throw exportTooLarge(`${MAX_DEPTH} levels of nesting`);
      if (++values > MAX_VALUES) throw exportTooLarge(`${MAX_VALUES / 1e6} million values`);
    }
  }
}
