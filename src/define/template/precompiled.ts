import filters from 'nunjucks/src/filters.js';
import globals from 'nunjucks/src/globals.js';
import nunjucksRuntime from 'nunjucks/src/runtime.js';
import tests from 'nunjucks/src/tests.js';
import { toFailure } from '../json/failure.js';

/** A template that nunjucks has compiled ahead of time. It needs no `eval`, so it also works in a browser. */
export type Precompiled = { root(...args: never[]): void };

type Root = (
  env: object,
  context: object,
  frame: object,
  runtime: object,
  done: (error: unknown, text?: string) => void,
) => void;

function asText(value: unknown): string {
  if (value === undefined || value === null) return '';
  return typeof value === 'object' && !(value instanceof nunjucksRuntime.SafeString)
    ? JSON.stringify(value)
    : String(value);
}

function lookUpNamed<T>(table: Record<string, T | undefined>, kind: string, name: string): T {
  const found = Object.hasOwn(table, name) ? table[name] : undefined;
  if (!found) throw new Error(`there is no ${kind} named "${name}"`);
  return found;
}

export const environment = {
  opts: { autoescape: false },
  getFilter: (name: string): unknown => lookUpNamed(filters, 'filter', name),
  getTest: (name: string): unknown => lookUpNamed(tests, 'test', name),
  getTemplate(): never {
    throw new Error('include, import and extends are not supported; compose templates with render()');
  },
};

class UndefinedValue extends Error {
  readonly #line: number;
  readonly #column: number;

  constructor(line: number, column: number) {
    super(`the value at line ${line + 1}, column ${column + 1} is undefined`);
    this.#line = line;
    this.#column = column;
  }

  /** The compiled template knows only the position, so the expression's text is read from the source. */
  describe(source = ''): string {
    const rest = source.split('\n').slice(this.#line).join('\n').slice(this.#column);
    const expression = /^\{\{-?(.*?)-?\}\}/s.exec(rest)?.[1]?.trim();
    return expression ? this.message.replace('the value', () => `"${expression}"`) : this.message;
  }
}

const builtIns = globals();

const runtime = {
  ...nunjucksRuntime,
  suppressValue: asText,
  ensureDefined(value: unknown, line: number, column: number): unknown {
    if (value === undefined) throw new UndefinedValue(line, column);
    return value;
  },
  handleError: (error: unknown): unknown => error,
};

/**
 * Renders a compiled template. Unlike in nunjucks, a name that isn't in the scope throws even in an `if`, and objects
 * print as JSON.
 */
export function renderPrecompiled(template: Precompiled, scope: object, owner: string, source?: string): string {
  const names: Record<string, unknown> = { ...scope };
  const context = {
    env: environment,
    lookup(name: string): unknown {
      if (Object.hasOwn(names, name)) return names[name];
      if (Object.hasOwn(builtIns, name)) return builtIns[name];
      throw new Error(`"${name}" is not defined; the names here are ${Object.keys(names).join(', ')}`);
    },
    setVariable(name: string, value: unknown): void {
      names[name] = value;
    },
    addExport(): void {},
  };
  const frame = Object.assign(new nunjucksRuntime.Frame(), { topLevel: true });
  let failure: unknown;
  let output = '';
  (template.root as Root)(environment, context, frame, runtime, (error, text) => {
    failure ??= error;
    output = text ?? '';
  });
  if (!failure) return output;
  const problem = failure instanceof UndefinedValue ? failure.describe(source) : toFailure(failure).message;
  throw new Error(`${owner} failed: ${problem}.`, { cause: failure });
}
