import { op } from 'loopchart';
import * as v from 'valibot';
import { compilePattern, type Pattern, patternProblem } from '../../pattern.js';
import { type Excerpt, keep, placeOf } from '../excerpts.js';
import { type Files, filesOf } from '../files.js';
import { pathMatcher } from '../glob.js';
import { defineAction, orTell, PARTIAL_WALK, TIMEOUT_MS, underParam } from './setup.js';

const MAX_MATCHES = 40;
/** So that one noisy file doesn't hide the others. */
const MAX_MATCHES_PER_FILE = 10;
const MAX_LINE_LENGTH = 200;
const MAX_SEARCHED_LENGTH = 100_000_000;

export const grepFilesAction = defineAction({
  name: 'grep_files',
  description: 'Find the lines that match a pattern. Each comes as path:line: text.',
  params: v.object({
    pattern: v.pipe(v.string(), v.nonEmpty(), v.description('A regular expression (RE2). Case is ignored.')),
    path: underParam,
    glob: v.optional(v.pipe(v.string(), v.description('Look only in files like this, such as *.ts.'))),
  }),
  idempotent: true,
  timeoutMs: TIMEOUT_MS,
  verify: ({ params }) => patternProblem(params.pattern, { ignoreCase: true }),
  handle: (ctx) =>
    orTell(async () => {
      const { pattern, path, glob = '' } = ctx.params;
      const files = filesOf(ctx);
      const { paths, partial } = await files.list(path || '.');
      const { matches, notes } = await grep(
        files,
        paths.filter(pathMatcher(glob)),
        compilePattern(pattern, { ignoreCase: true }),
      );
      const lines =
        matches.length > 0 ? matches.map((match) => `${placeOf(match)}: ${match.text}`) : ['No line matches.'];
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
): Promise<{ matches: Excerpt[]; notes: Set<string> }> {
  const perFile = paths.length === 1 ? MAX_MATCHES : MAX_MATCHES_PER_FILE;
  const matches: Excerpt[] = [];
  const notes = new Set<string>();
  let searched = 0;
  for (const path of paths) {
    if (matches.length >= MAX_MATCHES || searched > MAX_SEARCHED_LENGTH) {
      notes.add('The search stopped here. Narrow it with "pattern", "path" or "glob".');
      break;
    }
    const file = await files.tryRead(path);
    if (!file) continue;
    searched += file.length;
    if (file.truncated) notes.add(`Only the start of ${path} was searched: it is too large.`);
    const limit = Math.min(MAX_MATCHES, matches.length + perFile);
    for (const [index, text] of file.lines.entries()) {
      if (!pattern.test(text)) continue;
      if (matches.length === limit) {
        notes.add(`${path} has more matches, from line ${index + 1}.`);
        break;
      }
      matches.push({ source: path, line: index + 1, text: aroundMatch(text, pattern) });
    }
  }
  return { matches, notes };
}

function aroundMatch(line: string, pattern: Pattern): string {
  if (line.length <= MAX_LINE_LENGTH) return line.trim();
  const start = Math.max(0, pattern.indexIn(line) - MAX_LINE_LENGTH / 4);
  const end = start + MAX_LINE_LENGTH;
  return `${start > 0 ? '…' : ''}${line.slice(start, end)}${end < line.length ? '…' : ''}`;
}
