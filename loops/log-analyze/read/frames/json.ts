import type { Line } from '../../../shared/text.js';
import { jsonFields } from '../fields.js';
import { type Emit, emitAsText, type Framer, MAX_RECORD_LENGTH } from './frame.js';

const OPENING = /^\s*(?:\{\s*(?:"|$)|\[\s*(?:\{\s*(?:"|$)|$))/;
const INSIDE = /^\s*(?:["{}[\],]|$|(?:[-\d.e+]+|true|false|null),?\s*$)/;
/** Where an export keeps its records. */
const LIST_KEY =
  /"(?:\w*(?:records|events|entries|logs)|items|hits|data|results?|values?|messages|rows|lines|streams)"\s*:\s*\[$/i;
const HAS_LIST = /"\s*:\s*\[\s*[{[]/;
/** An object with one of these is a record, whatever lists it has. */
const RECORD_KEY = /"@?(?:msg|message|level|severity|time|timestamp|ts|eventTime)"\s*:/i;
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
    for (let at = 0; at < text.length; at++) {
      const character = text[at];
      if (this.#inString) {
        this.#inString = this.#isEscaped || character !== '"';
        this.#isEscaped = !this.#isEscaped && character === '\\';
      } else if (character === '"') {
        this.#inString = true;
      } else if (character === '[' && open.length === 0) {
        open.push('list');
      } else if (character === '{' || character === '[') {
        if (character === '[' && from >= 0 && this.#opensList(text.slice(from, at + 1))) {
          open.splice(0, open.length, ...open.map((kind) => (kind === 'value' ? 'wrapper' : kind)), 'list');
          [this.#held, from] = ['', -1];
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
      } else if (open.length === 0 && /[^\s,\]}]/.test(character ?? '')) {
        this.#emit({ line, text: text.slice(at) });
        return;
      }
    }
    if (from >= 0) this.#held += text.slice(from);
  }

  #opensList(latest: string): boolean {
    // A wrapper says little before its list.
    if (this.#held.length + latest.length > 20_000 || !LIST_KEY.test(latest.slice(-60))) return false;
    return (
      !RECORD_KEY.test(this.#held + latest) && !/"arrayValue"\s*:\s*\{\s*"values"\s*:\s*\[$/.test(this.#held + latest)
    );
  }
}
