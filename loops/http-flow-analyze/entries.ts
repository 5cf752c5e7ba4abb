// Cuts a HAR file into its entries as it is read, so that only one of them is ever parsed at a time.
import type { Attachment } from 'loopchart';
import { readChunks } from '../shared/text.js';
import { figure } from '../shared/wording.js';

const MAX_CHARACTERS = 200_000_000;
const MAX_ENTRIES = 100_000;
/** Of one entry. Parsed, a value takes far more room than its text, so values are counted too. */
const MAX_ENTRY = { characters: 20_000_000, values: 500_000 };
/** The rest of a longer string is left out, and `CUT` ends it. */
export const MAX_STRING = 4_000_000;
export const CUT = '\uffff';

/** `log.entries` is inside two objects. */
const LIST_DEPTH = 3;
const STRUCTURE = /["[\]{},]/g;
/** It may stop early, since a long repeat would exhaust the pattern's stack. */
const STRING_PART = /[^"\\]*(?:\\.[^"\\]*){0,1000}/sy;

/** Each entry's JSON, in batches. Throws at the first limit that the file passes, or at its end if it is no HAR. */
export async function* readEntries(file: Attachment, signal: AbortSignal): AsyncGenerator<string[]> {
  const splitter = new Splitter(file.name);
  for await (const chunk of readChunks(file, signal)) yield splitter.add(chunk);
  if (splitter.frame.trim() === '') return;
  const har = parseJson(splitter.frame, file) as { log?: { entries?: unknown } } | null;
  if (!Array.isArray(har?.log?.entries))
    throw new Error(`${file.name} is JSON, but not a HAR file: it has no log.entries.`);
}

export function parseJson(json: string, { name }: Attachment): unknown {
  try {
    return JSON.parse(json);
  } catch {
    // The parser's own message quotes the file.
    throw new Error(`${name} is not a HAR file: it isn't JSON, or it is cut off. Export it again.`);
  }
}

/** A cut may have halved it. */
function withoutLastEscape(json: string): string {
  let end = json.length - (/\\u\w{0,3}$/.exec(json.slice(-5))?.[0].length ?? 0);
  while (json[end - 1] === '\\') end--;
  return json.slice(0, end);
}

class Splitter {
  readonly #name: string;
  /** All but the entries. */
  readonly #frame = { text: '', values: 0 };
  #part = this.#frame;
  #depth = 0;
  /** How much of the string that is open has been kept. */
  #stringLength: number | undefined;
  /** A backslash that ended the last chunk. */
  #carried = '';
  #characters = 0;
  #entries = 0;

  constructor(name: string) {
    this.#name = name;
  }

  get frame(): string {
    return this.#frame.text;
  }

  add(chunk: string): string[] {
    this.#characters += chunk.length;
    if (this.#characters > MAX_CHARACTERS) this.#refuse(`is larger than ${MAX_CHARACTERS / 1e6} MB`);
    const text = this.#carried + chunk;
    const entries: string[] = [];
    this.#carried = '';
    for (let at = 0; at < text.length; ) {
      at = this.#stringLength === undefined ? this.#readStructure(text, at, entries) : this.#readString(text, at);
      if (this.#part.text.length > MAX_ENTRY.characters || this.#part.values > MAX_ENTRY.values)
        this.#refuse(`has a part of more than ${MAX_ENTRY.characters / 1e6} MB or ${figure(MAX_ENTRY.values)} values`);
    }
    return entries;
  }

  #readString(text: string, from: number): number {
    STRING_PART.lastIndex = from;
    STRING_PART.test(text);
    const end = STRING_PART.lastIndex;
    const kept = this.#stringLength as number;
    const room = MAX_STRING - kept;
    if (room >= end - from) this.#part.text += text.slice(from, end);
    else if (room >= 0) this.#part.text = withoutLastEscape(this.#part.text + text.slice(from, from + room)) + CUT;
    this.#stringLength = kept + end - from;
    if (text[end] === '"') {
      this.#part.text += '"';
      this.#stringLength = undefined;
    } else if (end === text.length - 1) {
      this.#carried = '\\';
    } else {
      return end;
    }
    return end + 1;
  }

  #readStructure(text: string, from: number, entries: string[]): number {
    STRUCTURE.lastIndex = from;
    const at = STRUCTURE.test(text) ? STRUCTURE.lastIndex - 1 : text.length;
    const sign = text.charAt(at);
    this.#part.text += text.slice(from, at);
    if (this.#part !== this.#frame && this.#depth === LIST_DEPTH && (sign === ',' || sign === ']')) {
      if (this.#part.text.trim()) entries.push(this.#part.text);
      if (++this.#entries > MAX_ENTRIES) this.#refuse(`has more than ${figure(MAX_ENTRIES)} requests`);
      this.#part = sign === ',' ? { text: '', values: 0 } : this.#frame;
      if (sign === ',') return at + 1;
    }
    const opensList =
      sign === '[' && this.#depth === LIST_DEPTH - 1 && /"entries"\s*:\s*$/.test(this.#part.text.slice(-200));
    this.#part.text += sign;
    if (sign === '"') this.#stringLength = 0;
    if (sign === '[' || sign === '{') this.#depth++;
    if (sign === ']' || sign === '}') this.#depth--;
    if (sign === ',' || sign === '[' || sign === '{') this.#part.values++;
    if (opensList) this.#part = { text: '', values: 0 };
    return at + 1;
  }

  #refuse(why: string): never {
    throw new Error(`${this.#name} ${why}. Export fewer requests, or export them without content.`);
  }
}
