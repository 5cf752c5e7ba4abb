import { op } from 'loopchart';
import * as v from 'valibot';
import { compilePattern, type Pattern, patternProblem } from '../../pattern.js';
import { type Excerpt, keep } from '../excerpts.js';
import { type Files, filesOf } from '../files.js';
import { pathMatcher } from '../glob.js';
import { defineAction, orTell, PARTIAL_WALK, TIMEOUT_MS, underParam } from './setup.js';

const MAX_MATCHES = 40;
/** So that one noisy file doesn't hide the others. */
const MAX_MATCHES_PER_FILE = 10;
const MAX_LINE_LENGTH = 200;
const MAX_CONTEXT = 10;
/** Context lines count too. */
const MAX_SHOWN_LENGTH = 10_000;
const MAX_SEARCHED_LENGTH = 100_000_000;

export const grepFilesAction = defineAction({
  name: 'grep_files',
  description:
    'Find the lines that match a pattern. Each comes as path:line: text, and a context line as path:line- text.',
  params: v.object({
    pattern: v.pipe(v.string(), v.nonEmpty(), v.description('A regular expression (RE2). Case is ignored.')),
    path: underParam,
    glob: v.optional(v.pipe(v.string(), v.description('Look only in files like this, such as *.ts.'))),
    context: v.optional(
      v.pipe(
        v.number(),
        v.integer(),
        v.minValue(0),
        v.description(`Lines to show before and after each match, up to ${MAX_CONTEXT}.`),
      ),
    ),
  }),
  idempotent: true,
  timeoutMs: TIMEOUT_MS,
  verify: ({ params }) => patternProblem(params.pattern, { ignoreCase: true }),
  handle: (ctx) =>
    orTell(async () => {
      const { pattern, path, glob = '', context = 0 } = ctx.params;
      const files = filesOf(ctx);
      const { paths, partial } = await files.list(path || '.');
      const { matches, shown, notes } = await grep(
        files,
        paths.filter(pathMatcher(glob)),
        compilePattern(pattern, { ignoreCase: true }),
        Math.min(context, MAX_CONTEXT),
      );
      const lines = shown.length > 0 ? shown : ['No line matches.'];
      return op.Continue({
        vars: { excerpts: keep(ctx.vars.excerpts, matches.slice(0, MAX_MATCHES_PER_FILE)) },
        feedback: [...lines, ...notes, ...(partial ? [PARTIAL_WALK] : [])].join('\n'),
      });
    }),
});

async function grep(
  files: Files,
  paths: readonly string[],
  pattern: Pattern,
  context: number,
): Promise<{ matches: Excerpt[]; shown: string[]; notes: Set<string> }> {
  const perFile = paths.length === 1 ? MAX_MATCHES : MAX_MATCHES_PER_FILE;
  const matches: Excerpt[] = [];
  const notes = new Set<string>();
  const shown: string[] = [];
  const isFull = (): boolean => matches.length >= MAX_MATCHES || shown.join('').length > MAX_SHOWN_LENGTH;
  let searched = 0;
  for (const path of paths) {
    if (isFull() || searched > MAX_SEARCHED_LENGTH) {
      notes.add('The search stopped here. Narrow it with "pattern", "path" or "glob".');
      break;
    }
    const file = await files.tryRead(path);
    if (!file) continue;
    searched += file.length;
    if (file.truncated) notes.add(`Only the start of ${path} was searched: it is too large.`);
    if (!file.mayHave(pattern.test)) continue;
    const limit = matches.length + perFile;
    let next = 0;
    for (const [index, text] of file.lines.entries()) {
      if (!pattern.test(text)) continue;
      if (matches.length === limit || isFull()) {
        notes.add(`${path} has more matches, from line ${index + 1}.`);
        break;
      }
      matches.push({ source: path, line: index + 1, text: aroundMatch(text, pattern).trim() });
      const from = Math.max(next, index - context);
      if (context > 0 && shown.length > 0 && (from > next || next === 0)) shown.push('--');
      next = Math.max(next, index + context + 1);
      for (const [offset, line] of file.lines.slice(from, next).entries()) {
        const [mark, part] = [pattern.test(line) ? ':' : '-', aroundMatch(line, pattern)];
        shown.push(`${path}:${from + offset + 1}${mark} ${context > 0 ? part : part.trim()}`);
      }
    }
  }
  return { matches, shown, notes };
}

function aroundMatch(line: string, pattern: Pattern): string {
  if (line.length <= MAX_LINE_LENGTH) return line.trimEnd();
  const start = Math.max(0, pattern.indexIn(line) - MAX_LINE_LENGTH / 4);
  const end = start + MAX_LINE_LENGTH;
  return `${start > 0 ? '…' : ''}${line.slice(start, end)}${end < line.length ? '…' : ''}`;
}
