import type { Line } from '../../../shared/text.js';
import { jsonFields } from '../fields.js';
import { type Emit, emitAsText, type Framer, MAX_RECORD_LENGTH } from './frame.js';

const OPENING = /^\s*(?:\{\s*(?:"|$)|\[\s*(?:\{\s*(?:"|$)|".*"\s*\]$|$))/;
const INSIDE = /^\s*(?:["{}[\],]|$|(?:[-\d.e+]+|true|false|null),?\s*$)/;
/** Where an export keeps its records. */
const LIST_KEY =
  /"(?:\w*(?:records|events|entries|logs)|items|hits|data|results?|values?|messages|rows|lines|streams)"\s*:\s*\[$/i;
const HAS_LIST = /"\s*:\s*\[\s*[{[]|"(?:logs|lines)"\s*:\s*\[/;
/** The first item of a list with any other name, which shows by itself that it is a record. */
const FIRST_RECORD =
  /"\s*:\s*\[\s*(?=[^[\]]*"@?(?:time\w*|ts|date)"\s*:)(?=[^[\]]*"(?:msg|message|level)"\s*:)(\{[^[\]]*\})$/i;
/** An object with one of these is a record, whatever lists it has. */
const RECORD_KEY = /"@?(?:msg|message|level|severity|time|timestamp|ts|eventTime|error)"\s*:/i;
const MAX_DEPTH = 200;

/** JSON records, a line each or spread over many, alone or in the lists of a document of any size. */
export class JsonFramer implements Framer {
  readonly #emit: Emit;
  /** The open brackets. A `list` holds records, and a `wrapper` holds a list. */
  #open: ('list' | 'wrapper' | 'value')[] = [];
  /** The text of the value that may turn out to be a record. */
  #held = '';
  #line = 0;
  #inString = false;
  #isEscaped = false;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  take({ number, text, offset }: Line, added: string): boolean {
    if (this.#open.length > 0 && offset === 0) {
      const isCutOff = this.#inString || !INSIDE.test(text) || (this.#open[0] === 'value' && text.startsWith('{"'));
      if (isCutOff) this.end();
      else if (this.#held) this.#held += '\n';
    }
    if (this.#open.length === 0) {
      if (offset > 0 || !OPENING.test(text)) return false;
      const fields = text.startsWith('{') && text.endsWith('}') && !HAS_LIST.test(text) && jsonFields(text);
      if (fields) {
        this.#emit({ line: number, text, fields });
        return true;
      }
    }
    this.#scan(added, number);
    if (this.#held.length > MAX_RECORD_LENGTH || this.#open.length > MAX_DEPTH) this.end();
    return true;
  }

  end(): void {
    if (this.#held) emitAsText({ line: this.#line, text: this.#held }, this.#emit);
    [this.#open, this.#held, this.#inString, this.#isEscaped] = [[], '', false, false];
  }

  #scan(text: string, line: number): void {
    const open = this.#open;
    let from = open.at(-1) === 'value' ? 0 : -1;
    let quoteAt = -1;
    for (let at = 0; at < text.length; at++) {
      const character = text[at];
      if (this.#inString) {
        this.#inString = this.#isEscaped || character !== '"';
        this.#isEscaped = !this.#isEscaped && character === '\\';
        if (!this.#inString && open.at(-1) === 'list') this.#emitLine(text.slice(Math.max(0, quoteAt), at + 1), line);
      } else if (character === '"') {
        this.#inString = true;
        quoteAt = at;
      } else if (character === '[' && open.length === 0) {
        open.push('list');
      } else if (character === '{' || character === '[') {
        if (character === '[' && from >= 0 && this.#opensList(text.slice(from, at + 1))) {
          open.push('value');
          this.#becomeList();
          from = -1;
        } else if (from < 0 && open.at(-1) === 'wrapper') {
          open.push(character === '[' && LIST_KEY.test(text.slice(Math.max(0, at - 60), at + 1)) ? 'list' : 'wrapper');
        } else {
          if (from < 0) [from, this.#line] = [at, line];
          open.push('value');
        }
      } else if ((character === '}' || character === ']') && open.pop() === 'value' && open.at(-1) !== 'value') {
        const frame = { line: this.#line, text: this.#held + text.slice(from, at + 1) };
        const fields = jsonFields(frame.text);
        if (fields) this.#emit({ ...frame, fields });
        else emitAsText(frame, this.#emit);
        [this.#held, from] = ['', -1];
      } else if (
        character === '}' &&
        from >= 0 &&
        at - from < 4000 &&
        this.#endsFirstRecord(text.slice(from, at + 1))
      ) {
        from = -1;
      } else if (open.length === 0 && /[^\s,\]}]/.test(character ?? '')) {
        this.#emit({ line, text: text.slice(at) });
        return;
      }
    }
    if (from >= 0) this.#held += text.slice(from);
  }

  /** The innermost bracket holds records, so those around it are wrappers. */
  #becomeList(): void {
    for (const [at, kind] of this.#open.entries()) if (kind === 'value') this.#open[at] = 'wrapper';
    this.#open[this.#open.length - 1] = 'list';
    this.#held = '';
  }

  #endsFirstRecord(latest: string): boolean {
    const text = this.#held.length < 4000 && this.#open.length <= 3 ? this.#held + latest : '';
    const match = FIRST_RECORD.exec(text);
    const record = match?.[1] ?? '';
    const fields = record && !RECORD_KEY.test(text.slice(0, match?.index)) && jsonFields(record);
    if (!fields) return false;
    const line = this.#line + text.slice(0, -record.length).split('\n').length - 1;
    this.#emit({ line, text: record, fields });
    this.#becomeList();
    return true;
  }

  /** A list may hold plain lines. */
  #emitLine(text: string, line: number): void {
    this.#emit({ line, text, fields: jsonFields(`{"line":${text}}`) });
  }

  #opensList(latest: string): boolean {
    // A wrapper says little before its list.
    if (this.#held.length + latest.length > 20_000 || !LIST_KEY.test(latest.slice(-60))) return false;
    return (
      !RECORD_KEY.test(this.#held + latest) && !/"arrayValue"\s*:\s*\{\s*"values"\s*:\s*\[$/.test(this.#held + latest)
    );
  }
}
