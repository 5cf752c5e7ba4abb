import { RE2JS } from 're2js';

export interface Pattern {
  test(text: string): boolean;
  /** Where the first match starts, or -1. For a text that matches, it is much slower than `test`. */
  indexIn(text: string): number;
  /** How many capture groups it has. */
  readonly groups: number;
  /** What the first match captures, in the first group that took part. It is as slow as `indexIn`. */
  captureIn(text: string): string | undefined;
}

export interface PatternOptions {
  readonly ignoreCase?: boolean;
  /** Take the source as plain text. */
  readonly literal?: boolean;
}

// Matching costs at most the text's length times the program's size, so both factors need a bound.
const MAX_SOURCE_LENGTH = 1000;
const MAX_PROGRAM_SIZE = 1200;

/** Compiles an untrusted regular expression with RE2, which never backtracks. Its errors are written for a model. */
export function compilePattern(source: string, { ignoreCase = false, literal = false }: PatternOptions = {}): Pattern {
  if (source.length > MAX_SOURCE_LENGTH) {
    throw new Error(`The pattern is longer than ${MAX_SOURCE_LENGTH} characters. Use a shorter one.`);
  }
  const compiled = compile(literal ? RE2JS.quote(source) : source, ignoreCase ? RE2JS.CASE_INSENSITIVE : 0);
  if (compiled.programSize() > MAX_PROGRAM_SIZE) {
    throw new Error('The pattern is too complex. Use smaller repeat counts, or fewer alternatives.');
  }
  return {
    test: (text) => compiled.test(text),
    indexIn(text: string): number {
      if (!compiled.test(text)) return -1;
      const matcher = compiled.matcher(text);
      return matcher.find() ? matcher.start() : -1;
    },
    groups: compiled.groupCount(),
    captureIn(text: string): string | undefined {
      const matcher = compiled.matcher(text);
      if (!matcher.find()) return undefined;
      return (
        Array.from({ length: compiled.groupCount() }, (_, index) => matcher.group(index + 1)).find(
          (group) => group !== null,
        ) ?? undefined
      );
    },
  };
}

/** What is wrong with a pattern, if anything: the shape that an action's `verify` returns. */
export function patternProblem(source: string, options?: PatternOptions): string | undefined {
  try {
    compilePattern(source, options);
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

function compile(source: string, flags: number): RE2JS {
  try {
    return RE2JS.compile(source, flags);
  } catch (cause) {
    throw new Error(
      `The pattern is not valid (${(cause as Error).message}). Use RE2 syntax, which has no lookaround or ` +
        'backreferences, and put a backslash before punctuation that stands for itself.',
      { cause },
    );
  }
}
