const REPEATED = /(\[(?:\\.|[^\]\\])*\]|\\[wSds]|\.)(?:(\+)|\{(\d+),\})?|\\./g;

/**
 * Rewrites `x+` and `x{n,}` in a pattern as `x{n}x*`. V8 may keep a stack for the first two forms, which a few
 * megabytes of text overflow.
 */
export function rewriteForLongText({ source, flags }: RegExp): RegExp {
  const rewritten = source.replace(REPEATED, (whole, one: string, plus?: string, least = plus && '1') =>
    least ? `${one}{${least}}${one}*` : whole,
  );
  return new RegExp(rewritten, flags);
}

/** Matches a sticky pattern at one place. */
export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}
