// Finds the places that an answer cites, in the forms that models write them.

export interface Citation {
  readonly source: string;
  readonly line: number;
  readonly endLine: number;
  /** As it stands in the answer. */
  readonly written: string;
}

const RANGE = String.raw`(\d+)(?:\s?[-–]\s?L?(\d+))?`;
const MORE_RANGES = String.raw`((?:,\d+(?:-\d+)?)*)`;
/** `:12`, `:12-20,31`, `#L12`, `, line 12` or ` (lines 12-20)`, after a path. */
const AFTER_PATH = new RegExp(String.raw`(?<=[^\s:])(?:\`?[:：#]L?|\`?,? \(?lines? )${RANGE}${MORE_RANGES}`, 'gi');
const BEFORE_PATH = new RegExp(String.raw`\blines? ${RANGE} (?:of|in) (?:\`([^\`\n]+)\`|([\w./@-]*\w))`, 'gi');
const PATH_CHARACTER = /[\w./\\@~-]/;
const LIKE_A_FILE = /\.[a-z][a-z\d]{0,9}$|^\.?\/?[\w-]+\/.*[a-z]/i;
const LIKE_A_HOST = /^\/\/|^[^/]+@|^[^/]*\.(?:com|org|net|io|dev|app|local|internal|example|test|cn)(?:\/|$)/i;
const MAX_PATH_LENGTH = 300;

/** `paths` are the files that exist. They settle where a name starts, if it has spaces or touches Chinese text. */
export function citationsIn(answer: string, paths: ReadonlySet<string>): Citation[] {
  const citations: Citation[] = [];
  function add(source: string, written: string, first: string | undefined, last: string | undefined): void {
    if (paths.has(source) || (LIKE_A_FILE.test(source) && !LIKE_A_HOST.test(source)))
      citations.push({ source, written, line: Number(first), endLine: Number(last ?? first) });
  }
  for (const match of answer.matchAll(AFTER_PATH)) {
    const [mark, first, last, more = ''] = match;
    const source = pathAtEnd(answer.slice(Math.max(0, match.index - MAX_PATH_LENGTH), match.index), paths);
    add(source, source + mark, first, last);
    for (const [, from, to] of more.matchAll(/(\d+)(?:-(\d+))?/g)) add(source, source + mark, from, to);
  }
  for (const [written, first, last, quoted, bare] of answer.matchAll(BEFORE_PATH))
    add(quoted ?? bare ?? '', written, first, last);
  return citations;
}

/** Paths in backticks that have no line. They may be files that a program makes, so they can't be held to exist. */
export function pathsNamedIn(answer: string): string[] {
  const spans = [...answer.matchAll(/`(\w[\w.-]*\/[\w./-]+\.[a-z]\w*)`/gi)].map(([, path = '']) => path);
  return [...new Set(spans)].filter((path) => !LIKE_A_HOST.test(path));
}

function pathAtEnd(text: string, paths: ReadonlySet<string>): string {
  for (let start = 0; start < text.length; start++) {
    if (!PATH_CHARACTER.test(text.charAt(start - 1)) && paths.has(text.slice(start))) return text.slice(start);
  }
  return text.split(/[^\p{L}\p{N}_./\\@~-]/u).at(-1) ?? '';
}
