import type { Json, JsonObject } from '../../../machines/json.js';
import { type Cursor, drive, type Reading } from './cursor.js';
import { readString } from './json-string.js';
import { problems } from './problems.js';
import type { Place } from './text-buffer.js';
import { ACTION_KEY, CALL_KEY, CALLS_KEY, PARAMS_KEYS } from './wrappers.js';

/** Bounds our recursion, and that of every validator and serialiser that gets the value later. */
export const MAX_DEPTH = 200;
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
export const SPACE = /\s*/y;

const WORD = /[\w@$.+-]*/y;
const COMMENT_START = /\/[/*]?/y;
const COMMENT_END = /\*\/?/y;
const REST_OF_LINE = /[^\n]*/y;
const NOT_STAR = /[^*]*/y;
const VALUE_RUN = { '"': /[^"\\]*/y, "'": /[^'\\]*/y };
// A key that runs over a line, or an apostrophe that runs into a brace, shows that the text is prose and not JSON.
const KEY_RUN = { '"': /[^"\\\n]*/y, "'": /[^'\\\n{]*/y };
/** What `C:\new` and `\bword` decode to. */
const MISREAD_BACKSLASH = /\b[A-Za-z]:[\n\r\t]|[\b\f]/;
/** What a regular expression's `\b`, and LaTeX commands such as `\frac` and `\times`, decode to. */
const MISREAD_COMMAND = new RegExp(
  [
    String.raw`[\b][A-Za-z]|\w[\b]|\f[a-z]{2}`,
    String.raw`\t(?:imes|heta|riangle|herefore)(?![a-z])|\t(?:ext[a-z]{0,2}|ilde|frac|ag)\{|\n(?:abla|otin)(?![a-z])`,
    String.raw`\r(?:ho|ight(?:arrow)?|angle|floor|ceil)(?![a-z])`,
    // These also start ordinary lines, so they count only inside a formula.
    String.raw`\$[^$\n]{0,80}(?:\t(?:au|anh?|op?)|\n(?:eq?|eg|u|i|ot|mid|leq|geq))(?![a-z])[^$\n]{0,80}\$(?![\w{(])`,
  ].join('|'),
);
const LITERALS = new Map<string, Json>([
  ['true', true],
  ['True', true],
  ['false', false],
  ['False', false],
  ['null', null],
  ['None', null],
]);

export interface JsonReaderOptions {
  /** Says where to stream a string field of an action, or returns undefined if it isn't streamed. */
  readonly placeOf?: (action: string | undefined, key: string) => Place | undefined;
  /** The value stands in other text, which may only look like JSON. */
  readonly inProse?: boolean;
}

/**
 * The role of a value in the reply. String fields are streamed in all objects but `data`, and the items of a `call`
 * list are calls.
 */
type Role = 'root' | 'call' | 'params' | 'data';

/**
 * Reads one JSON value. It also accepts the departures from JSON that have only one meaning, such as single quotes.
 *
 * It refuses some valid JSON: a number that overflows, such as `1e999`, an integer too large to keep its digits, more
 * than 200 levels of nesting, and an escape that starts a LaTeX command or is a regular expression's `\b`. Other
 * numbers are rounded as JavaScript rounds them. Other escapes mean what JSON says, so `"C:\new"` holds a line break.
 * Such a path is refused only if an invalid escape somewhere in the JSON shows that the model doesn't escape its
 * backslashes.
 */
export class JsonReader {
  /** The latest action's name, once one has been read. */
  action: string | undefined;
  /** Why the value can't be used. It may be set even though a value was read. */
  problem: string | undefined;
  /** The content of the string that was still open when the text ended. */
  unfinished = '';
  /** The name of the action that is being read. */
  private current: string | undefined;
  private hasStrayBackslash = false;
  private hasMisreadBackslash = false;
  private readonly cursor: Cursor;
  private readonly placeOf: JsonReaderOptions['placeOf'];
  private readonly inProse: boolean;

  constructor(cursor: Cursor, { placeOf, inProse = false }: JsonReaderOptions = {}) {
    this.cursor = cursor;
    this.placeOf = placeOf;
    this.inProse = inProse;
  }

  /** Reads the next value. On a fault, it returns undefined and leaves the cursor's mark at the last token. */
  *readValue(role: Role = 'root', depth = 0, place?: Place): Reading<Json | undefined> {
    const next = yield* this.peekPastSpace();
    if (next === '"' || next === "'") return yield* this.readQuoted(next, VALUE_RUN[next], place);
    if (next === '{' || next === '[') {
      if (depth >= MAX_DEPTH) return this.fail(problems.tooDeep);
      this.cursor.skip();
      return yield* next === '{'
        ? this.readObject(role, depth)
        : this.readArray(role === 'call' ? role : 'data', depth);
    }
    const word = yield* this.readWord();
    if (word === undefined) return undefined;
    if (LITERALS.has(word)) return LITERALS.get(word);
    const number = Number(word);
    if (!NUMBER.test(word) || !Number.isFinite(number)) return this.fail(problems.syntax);
    if (Math.abs(number) > Number.MAX_SAFE_INTEGER && losesDigits(word)) this.problem = problems.tooManyDigits;
    return number;
  }

  private *readObject(role: Role, depth: number): Reading<JsonObject | undefined> {
    const entries = new Map<string, Json>();
    for (let next = yield* this.peekPastSpace(); next !== '}'; ) {
      const isQuoted = next === '"' || next === "'";
      // In prose, `{ word:` is far more often a stray brace than an object.
      if (!isQuoted && next !== '@' && this.inProse && depth === 0 && entries.size === 0)
        return this.failOnCharacter(next);
      const key = yield* next === '"' || next === "'" ? this.readQuoted(next, KEY_RUN[next]) : this.readWord();
      if (key === undefined) return undefined;
      next = yield* this.peekPastSpace();
      if (next !== ':') return this.failOnCharacter(next);
      this.cursor.skip();

      const place = role === 'data' || key === ACTION_KEY ? undefined : this.placeOf?.(this.current, key);
      const value = yield* this.readValue(this.chooseRole(key, role), depth + 1, place);
      if (value === undefined) return undefined;
      if (key === ACTION_KEY && typeof value === 'string' && (role === 'root' || role === 'call')) {
        if (entries.has(key) && entries.get(key) !== value) this.problem = problems.twoActions;
        this.action = value;
        this.current = value;
      }
      entries.set(key, value);

      next = yield* this.peekPastSpace();
      if (next === '}') break;
      if (next !== ',') return this.failOnCharacter(next);
      this.cursor.skip();
      next = yield* this.peekPastSpace();
    }
    this.cursor.skip();
    // Unlike assignment, this keeps a `__proto__` key as data.
    return Object.fromEntries(entries);
  }

  /** Reads from just after the opening bracket. */
  *readArray(role: Role, depth: number): Reading<Json[] | undefined> {
    const items: Json[] = [];
    while ((yield* this.peekPastSpace()) !== ']') {
      if (role === 'call') this.current = undefined;
      const item = yield* this.readValue(role, depth + 1);
      if (item === undefined) return undefined;
      items.push(item);
      const next = yield* this.peekPastSpace();
      if (next === ',') this.cursor.skip();
      else if (next !== ']') return this.failOnCharacter(next);
    }
    this.cursor.skip();
    return items;
  }

  private *readQuoted(quote: string, run: RegExp, place?: Place): Reading<string | undefined> {
    const { text, closed, hasStrayBackslash, hasLookalike } = yield* readString(this.cursor, quote, run, place);
    if (!closed) {
      this.unfinished = text;
      return this.failOnCharacter(yield* this.cursor.readWhile(run));
    }
    // One stray backslash shows that the writer doesn't escape them, which puts the valid escapes in doubt.
    this.hasStrayBackslash ||= hasStrayBackslash;
    this.hasMisreadBackslash ||= hasLookalike && (hasStrayBackslash || MISREAD_BACKSLASH.test(text));
    if (this.hasStrayBackslash && this.hasMisreadBackslash) this.problem = problems.backslash;
    if (hasLookalike && MISREAD_COMMAND.test(text)) this.problem = problems.backslash;
    return text;
  }

  private *readWord(): Reading<string | undefined> {
    let word = '';
    this.cursor.mark();
    const next = yield* this.cursor.readWhile(WORD, (text) => {
      word += text;
    });
    // A word may end the text only if it is a number or a literal that stands alone, outside prose.
    return word && (next || !this.inProse) ? word : this.failOnCharacter(next);
  }

  /**
   * Skips space and comments, and returns the next character. A comment must follow a space, so `"http:"//x` has none.
   */
  private *peekPastSpace(): Reading<string> {
    const { cursor } = this;
    for (;;) {
      let isSpaced = false;
      const next = yield* cursor.readWhile(SPACE, () => {
        isSpaced = true;
      });
      const start = next === '/' && isSpaced ? yield* cursor.peek(COMMENT_START) : '';
      if (start.length < 2) return next;
      cursor.skip(2);
      if (start === '//') yield* cursor.readWhile(REST_OF_LINE);
      else yield* skipBlockComment(cursor);
      cursor.mark();
    }
  }

  private chooseRole(key: string, parent: Role): Role {
    if (parent === 'root' && (key === CALL_KEY || key === CALLS_KEY) && this.action === undefined && this.inProse)
      return 'call';
    return (parent === 'root' || parent === 'call') && PARAMS_KEYS.includes(key) ? 'params' : 'data';
  }

  private failOnCharacter(character: string): undefined {
    return this.fail(character ? problems.syntax : problems.cutOff);
  }

  private fail(problem: string): undefined {
    this.problem = problem;
    return undefined;
  }
}

function* skipBlockComment(cursor: Cursor): Reading<void> {
  while (yield* cursor.readWhile(NOT_STAR)) {
    const end = yield* cursor.peek(COMMENT_END);
    cursor.skip(end.length);
    if (end === '*/') return;
  }
}

/** The one value that `text` holds, or undefined if it holds anything else. */
export function decodeJson(text: string): Json | undefined {
  const parser = drive(readOnlyValue);
  parser.push(text);
  return parser.end().result;
}

function* readOnlyValue(cursor: Cursor): Reading<Json | undefined> {
  const reader = new JsonReader(cursor);
  const value = yield* reader.readValue();
  return reader.problem || (yield* cursor.readWhile(SPACE)) ? undefined : value;
}

/** Whether a number reads back as another, as 9007199254740993 does. */
export function losesDigits(number: string): boolean {
  const significant = (text: string): string | undefined =>
    /[1-9](?:.*[1-9])?/.exec(text.replace(/[eE].*|\./g, ''))?.[0];
  return significant(number) !== significant(String(Number(number)));
}
