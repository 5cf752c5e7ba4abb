import { op } from 'loopchart';
import * as v from 'valibot';
import { counted } from '../../wording.js';
import { keep, numbered, placeOf } from '../excerpts.js';
import { filesOf } from '../files.js';
import { pageOf } from '../page.js';
import { defineAction, orTell, TIMEOUT_MS } from './setup.js';

const MAX_LINES = 200;
const MAX_LENGTH = 8_000;

export const readFileAction = defineAction({
  name: 'read_file',
  description: `Read up to ${MAX_LINES} numbered lines of a file.`,
  params: v.object({
    path: v.pipe(v.string(), v.nonEmpty()),
    from: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0), v.description('The first line to read.'))),
    to: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1), v.description('The last line to read.'))),
  }),
  idempotent: true,
  timeoutMs: TIMEOUT_MS,
  verify: ({ params: { from = 1, to = from } }) =>
    to < from ? '"to" is the last line to read, so it is not below "from".' : undefined,
  handle: (ctx) =>
    orTell(async () => {
      const { path, lines, truncated } = await filesOf(ctx).read(ctx.params.path);
      const line = ctx.params.from || 1;
      const size = truncated
        ? `is too large to read past line ${lines.length}`
        : `has ${counted(lines.length, 'line')}`;
      const { to = Number.POSITIVE_INFINITY } = ctx.params;
      const page = pageOf(lines, line, Math.min(MAX_LINES, to - line + 1), MAX_LENGTH);
      if (page.length === 0) return op.Continue({ feedback: `${path} ${size}.` });

      const excerpt = { source: path, line, endLine: line + page.length - 1, text: page.join('\n') };
      const rest =
        excerpt.endLine < to && (excerpt.endLine < lines.length || truncated)
          ? `\nThe file ${size}. Go on with "from": ${excerpt.endLine + 1}.`
          : '';
      return op.Continue({
        vars: { excerpts: keep(ctx.vars.excerpts, [excerpt]) },
        feedback: `${placeOf(excerpt)}\n${numbered(excerpt)}${rest}`,
      });
    }),
});
