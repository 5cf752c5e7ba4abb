import type { Line } from '../../../shared/text.js';
import { type Field, jsonFields } from '../fields.js';
import { type Emit, emitAsText, type Framer } from './frame.js';
import { isRecordByKeys, looksLikeRecord, mayBeRecord, namesList, opensPlainList } from './json-lists.js';

const OPENING = /^\s*(?:\{\s*(?:"|$)|\[\s*(?:\{\s*(?:"|$)|".*"\s*\]$|$))/;
const INSIDE = /^\s*(?:["{}[\],]|$|(?:[-\d.e+]+|true|false|null),?\s*$)/;
const HAS_LIST = /"\s*:\s*\[\s*[{[]|"\s*:\s*\[\s*"[^"]{0,100}\d:\d\d|"(?:logs|lines)"\s*:\s*\[/;
const MAX_DEPTH = 200;
/** Each level is parsed once more to see whether it is a record. */
const MAX_LIST_DEPTH = 8;
/** A document's header may be large. What is still open after this many characters is read as lines of text. */
const MAX_HELD_LENGTH = 10_000_000;
/** Enough for the key before a bracket. */
const KEY_LENGTH = 80;

/**
 * An open bracket.
 * - `value`: a record, or a part of one, unless it turns out to hold a list of records.
 * - `list`: it holds records.
 * - `wrapper`: it holds a list.
 * - `unknown`: a list in a wrapper, of which no item has looked like a record.
 */
interface Bracket {
  kind: 'value' | 'list' | 'wrapper' | 'unknown';
  /** For a list in a value whose first item is still to come: the text up to it, which ends in its key. */
  opening?: string;
  /** For an object in a value: the short strings that stand directly in it, which has its keys among them. */
  keys?: string;
  /** Whether it stands in a list that is, or is named like, one of records. */
  readonly isInList?: boolean;
  /** For the first item of a list in a value: where it starts in what is held. */
  readonly start?: Place;
}

type Place = { readonly part: number; readonly line: number };

/** JSON records, a line each or spread over many, alone or in the lists of a document of any size. */
export class JsonFramer implements Framer {
  readonly #emit: Emit;
  #open: Bracket[] = [];
  /** The text of the value that may turn out to be a record. In parts, since it may be long and is often cut. */
  #held: string[] = [];
  #heldLength = 0;
  #line = 0;
  /** How many brackets are open around that value. */
  #depth = 0;
  /** The end of the text before the piece at hand. */
  #before = '';
  #inString = false;
  #isEscaped = false;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  take({ number, text, offset }: Line, added: string): boolean {
    if (this.#open.length > 0 && offset === 0) {
      const isCutOff =
        this.#inString || !INSIDE.test(text) || (this.#open[0]?.kind === 'value' && text.startsWith('{"'));
      if (isCutOff) this.end();
      else if (this.#isHolding) this.#hold('\n');
    }
    if (this.#open.length === 0) {
      if (offset > 0 || !OPENING.test(text)) return false;
      const fields =
        text.startsWith('{') && text.endsWith('}') && !(text.includes('[') && HAS_LIST.test(text)) && jsonFields(text);
      if (fields) {
        this.#emit({ line: number, text, fields });
        return true;
      }
    }
    this.#scan(added, number);
    this.#before = (this.#before + added.slice(-KEY_LENGTH)).slice(-KEY_LENGTH);
    if (this.#heldLength > MAX_HELD_LENGTH || this.#open.length > MAX_DEPTH) this.end();
    return true;
  }

  end(): void {
    if (this.#heldLength > 0) emitAsText({ line: this.#line, text: this.#release() }, this.#emit);
    [this.#open, this.#inString, this.#isEscaped] = [[], false, false];
  }

  get #isHolding(): boolean {
    return this.#open.at(-1)?.kind === 'value';
  }

  #scan(text: string, line: number): void {
    const open = this.#open;
    /** What is before this is held already, or belongs to no value. */
    let from = 0;
    const holdUpTo = (end: number): void => {
      if (this.#isHolding) this.#hold(text.slice(from, end));
      from = end;
    };
    let quoteAt = 0;
    for (let at = 0; at < text.length; at++) {
      const character = text[at];
      if (this.#inString) {
        this.#inString = this.#isEscaped || character !== '"';
        this.#isEscaped = !this.#isEscaped && character === '\\';
        if (!this.#inString) this.#endString(text.slice(quoteAt, at + 1), line);
      } else if (character === '"') {
        this.#inString = true;
        quoteAt = at;
      } else if (character === '{' || character === '[') {
        holdUpTo(at);
        const opening =
          character === '['
            ? `${at < KEY_LENGTH ? this.#before : ''}${text.slice(Math.max(0, at - KEY_LENGTH), at + 1)}`
            : undefined;
        this.#begin(opening, line);
      } else if (character === '}' || character === ']') {
        holdUpTo(at + 1);
        this.#close();
      } else if (open.length === 0 && /[^\s,]/.test(character ?? '')) {
        this.#emit({ line, text: text.slice(at) });
        return;
      }
    }
    holdUpTo(text.length);
  }

  /** `opening` is given for a square bracket. */
  #begin(opening: string | undefined, line: number): void {
    const open = this.#open;
    const outer = open.at(-1);
    if (outer?.kind === 'value') {
      const start = outer.opening ? { part: this.#held.length, line } : undefined;
      const mayHoldRecords =
        opening !== undefined && open.length - this.#depth < MAX_LIST_DEPTH && !this.#isInRecord(opening);
      const isInList = outer.opening !== undefined && namesList(outer.opening);
      open.push({
        kind: 'value',
        start,
        isInList,
        keys: opening ? undefined : '',
        opening: mayHoldRecords ? opening : undefined,
      });
      if (mayHoldRecords && namesList(opening) && opensPlainList(this.#held, this.#heldLength, opening))
        this.#becomeList();
    } else if (outer ? outer.kind === 'wrapper' : opening) {
      open.push({ kind: !opening ? 'wrapper' : !outer || namesList(opening) ? 'list' : 'unknown' });
    } else {
      [this.#line, this.#depth] = [line, open.length];
      open.push({ kind: 'value', keys: '', isInList: outer?.kind === 'list' });
    }
  }

  #close(): void {
    const closed = this.#open.pop();
    if (closed?.kind !== 'value') return;
    if (this.#isHolding) {
      if (closed.start) this.#endItem(this.#held.slice(closed.start.part).join(''), closed.start.line);
      return;
    }
    const text = this.#release();
    const fields = jsonFields(text);
    if (fields) this.#endItem(text, this.#line, fields);
    else emitAsText({ line: this.#line, text }, this.#emit);
  }

  #endString(text: string, line: number): void {
    const outer = this.#open.at(-1);
    if (outer?.opening || outer?.kind === 'list' || outer?.kind === 'unknown') this.#endItem(text, line);
    else if (outer?.keys !== undefined && outer.keys.length < 2000 && text.length < 20) outer.keys += text;
  }

  /** Emits an item of a list of records. Of another list, it may be the first that shows it to be one. */
  #endItem(text: string, line: number, parsed?: readonly Field[]): void {
    const list = this.#open.at(-1);
    const isInDoubt = list !== undefined && list.kind !== 'list';
    if (isInDoubt) list.opening = undefined;
    if (isInDoubt && !mayBeRecord(text)) return;
    // A list may hold plain lines.
    const fields = parsed ?? jsonFields(text.startsWith('"') ? `{"line":${text}}` : text);
    if (isInDoubt) {
      if (!fields || !looksLikeRecord(fields)) return;
      this.#becomeList();
    }
    this.#emit({ line, text, fields });
  }

  /** Whether the list that opens here is a part of a record. */
  #isInRecord(opening: string): boolean {
    return this.#open
      .slice(this.#depth)
      .some(({ keys, isInList = false }) => keys && isRecordByKeys(keys, { isInList, opening }));
  }

  /** The innermost bracket holds records, so those around it are wrappers. */
  #becomeList(): void {
    for (const bracket of this.#open)
      if (bracket.kind === 'value') Object.assign(bracket, { kind: 'wrapper', opening: undefined });
    (this.#open.at(-1) as Bracket).kind = 'list';
    [this.#held, this.#heldLength] = [[], 0];
  }

  #hold(text: string): void {
    this.#held.push(text);
    this.#heldLength += text.length;
  }

  #release(): string {
    this.#heldLength = 0;
    return this.#held.splice(0).join('');
  }
}
