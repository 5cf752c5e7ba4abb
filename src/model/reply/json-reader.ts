import type { Json, JsonObject } from '../../../machines/json.js';
import { type Cursor, drive, type Reading } from './cursor.js';
import { readString } from './json-string.js';
import { problems } from './problems.js';
import { ACTION_KEY, CALL_KEY, PARAMS_KEYS } from './wrappers.js';

/** Bounds our own recursion, and that of every validator and serialiser that gets the value later. */
export const MAX_DEPTH = 200;
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
export const SPACE = /\s*/y;

const WORD = /[\w@$.+-]*/y;
const COMMENT_START = /\/[/*]?/y;
const COMMENT_END = /\*\/?/y;
const REST_OF_LINE = /[^\n]*/y;
const NOT_STAR = /[^*]*/y;
const VALUE_RUN = { '"': /[^"\\]*/y, "'": /[^'\\]*/y };
// A key that runs over a line, or an apostrophe that runs into a brace, was prose.
const KEY_RUN = { '"': /[^"\\\n]*/y, "'": /[^'\\\n{]*/y };
/** What `C:\new` and `\bword` decode to. */
const MISREAD_BACKSLASH = /\b[A-Za-z]:[\n\r\t]|[\b\f]/;
const LITERALS = new Map<string, Json>([
  ['true', true],
  ['True', true],
  ['false', false],
  ['False', false],
  ['null', null],
  ['None', null],
]);

export type FieldListener = (action: string | undefined, key: string, text: string) => void;

/** Which object this is. The strings of all but `data` are streamed. */
type Role = 'root' | 'call' | 'params' | 'data';

/** Reads one value: JSON, and those departures from it that have only one meaning. */
export class JsonReader {
  /** The action's name, once it has been read. */
  action: string | undefined;
  /** Why the value can't be used. It may be set even though a value was read. */
  problem: string | undefined;
  /** The string that the text ended in. */
  unfinished = '';
  private hasStrayBackslash = false;
  private hasMisreadBackslash = false;
  private readonly cursor: Cursor;
  private readonly onField: FieldListener | undefined;
  private readonly inProse: boolean;

  constructor(cursor: Cursor, onField?: FieldListener, inProse = false) {
    this.cursor = cursor;
    this.onField = onField;
    this.inProse = inProse;
  }

  /** On a fault, returns undefined and leaves the cursor's mark at the last token. */
  *value(role: Role = 'root', depth = 0, onText?: (text: string) => void): Reading<Json | undefined> {
    const next = yield* this.next();
    if (next === '"' || next === "'") return yield* this.string(next, VALUE_RUN[next], onText);
    if (next === '{' || next === '[') {
      if (depth >= MAX_DEPTH) return this.fail(problems.tooDeep);
      this.cursor.skip();
      return yield* next === '{' ? this.object(role, depth) : this.array(depth);
    }
    const word = yield* this.word();
    if (word === undefined) return undefined;
    if (LITERALS.has(word)) return LITERALS.get(word);
    return NUMBER.test(word) && Number.isFinite(Number(word)) ? Number(word) : this.fail(problems.syntax);
  }

  private *object(role: Role, depth: number): Reading<JsonObject | undefined> {
    const entries = new Map<string, Json>();
    for (let next = yield* this.next(); next !== '}'; ) {
      const isQuoted = next === '"' || next === "'";
      // In prose, `{ word:` is far more often a stray brace than an object.
      if (!isQuoted && next !== '@' && this.inProse && depth === 0 && entries.size === 0) return this.unexpected(next);
      const key = yield* next === '"' || next === "'" ? this.string(next, KEY_RUN[next]) : this.word();
      if (key === undefined) return undefined;
      next = yield* this.next();
      if (next !== ':') return this.unexpected(next);
      this.cursor.skip();

      const isStreamed = role !== 'data' && key !== ACTION_KEY && this.onField;
      const onText = isStreamed ? (text: string): void => this.onField?.(this.action, key, text) : undefined;
      const value = yield* this.value(this.roleOf(key, role), depth + 1, onText);
      if (value === undefined) return undefined;
      if (key === ACTION_KEY && typeof value === 'string' && (role === 'root' || role === 'call')) {
        if (entries.has(key) && entries.get(key) !== value) this.problem = problems.twoActions;
        this.action = value;
      }
      entries.set(key, value);

      next = yield* this.next();
      if (next === '}') break;
      if (next !== ',') return this.unexpected(next);
      this.cursor.skip();
      next = yield* this.next();
    }
    this.cursor.skip();
    // Unlike assignment, this keeps a `__proto__` key as data.
    return Object.fromEntries(entries);
  }

  private *array(depth: number): Reading<Json[] | undefined> {
    const items: Json[] = [];
    while ((yield* this.next()) !== ']') {
      const item = yield* this.value('data', depth + 1);
      if (item === undefined) return undefined;
      items.push(item);
      const next = yield* this.next();
      if (next === ',') this.cursor.skip();
      else if (next !== ']') return this.unexpected(next);
    }
    this.cursor.skip();
    return items;
  }

  private *string(quote: string, run: RegExp, onText?: (text: string) => void): Reading<string | undefined> {
    const { text, closed, hasStrayBackslash, hasLookalike } = yield* readString(this.cursor, quote, run, onText);
    if (!closed) {
      this.unfinished = text;
      return this.unexpected(yield* this.cursor.readWhile(run));
    }
    // One stray backslash shows that the writer doesn't escape them, which puts the valid escapes in doubt.
    this.hasStrayBackslash ||= hasStrayBackslash;
    this.hasMisreadBackslash ||= hasLookalike && (hasStrayBackslash || MISREAD_BACKSLASH.test(text));
    if (this.hasStrayBackslash && this.hasMisreadBackslash) this.problem = problems.backslash;
    return text;
  }

  private *word(): Reading<string | undefined> {
    let word = '';
    this.cursor.mark();
    const next = yield* this.cursor.readWhile(WORD, (text) => {
      word += text;
    });
    // Only a number or literal on its own can end the text.
    return word && (next || !this.inProse) ? word : this.unexpected(next);
  }

  /** The next character that is neither space nor comment. A comment must follow a space: `"http:"//x` holds none. */
  private *next(): Reading<string> {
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

  private roleOf(key: string, parent: Role): Role {
    if (parent === 'root' && key === CALL_KEY && this.action === undefined && this.inProse) return 'call';
    return (parent === 'root' || parent === 'call') && PARAMS_KEYS.includes(key) ? 'params' : 'data';
  }

  private unexpected(character: string): undefined {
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
export function decodeJson(text: string, onField?: FieldListener): Json | undefined {
  const parser = drive(function* (cursor): Reading<Json | undefined> {
    const reader = new JsonReader(cursor, onField);
    const value = yield* reader.value();
    return reader.problem || (yield* cursor.readWhile(SPACE)) ? undefined : value;
  });
  parser.push(text);
  return parser.end();
}
