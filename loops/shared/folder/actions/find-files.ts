import { op } from 'loopchart';
import * as v from 'valibot';
import { filesOf } from '../files.js';
import { pathMatcher } from '../glob.js';
import { defineAction, orTell, PARTIAL_WALK, TIMEOUT_MS, underParam } from './setup.js';

const SHOWN = 100;

export const findFilesAction = defineAction({
  name: 'find_files',
  description: 'List files by name.',
  params: v.object({
    pattern: v.optional(
      v.pipe(v.string(), v.description('A glob such as *.ts, or part of a path. All files if left out.')),
    ),
    path: underParam,
  }),
  idempotent: true,
  parallel: true,
  timeoutMs: TIMEOUT_MS,
  handle: (ctx) =>
    orTell(async () => {
      const { paths, partial } = await filesOf(ctx).list(ctx.params.path || '.');
      const found = paths.filter(pathMatcher(ctx.params.pattern ?? ''));
      const lines = [
        ...(found.length > 0 ? found.slice(0, SHOWN) : ['No file matches.']),
        found.length > SHOWN && `… and ${found.length - SHOWN} more. Narrow the pattern.`,
        partial && PARTIAL_WALK,
      ];
      return op.Continue({ feedback: lines.filter(Boolean).join('\n') });
    }),
});
