import { op } from 'loopchart';
import * as v from 'valibot';
import { compilePattern, patternProblem } from '../../shared/pattern.js';
import { counted, figure } from '../../shared/wording.js';
import { logsNamed } from '../log.js';
import { readableLogs } from '../review.js';
import { GROUP_NAMES, groupedRecords, matchingLines } from '../search.js';
import { defineAction } from '../setup.js';

const SHOWN = 20;
const OPTIONS = { ignoreCase: true };

export const searchLogAction = defineAction({
  name: 'search_log',
  description: `Count the lines that match a pattern, and see the first ${SHOWN}, or count them by a field.`,
  params: v.object({
    pattern: v.pipe(v.string(), v.nonEmpty(), v.description('A regular expression (RE2). Case is ignored.')),
    exclude: v.optional(v.pipe(v.string(), v.description('Leave out what matches this one.'))),
    group_by: v.optional(
      v.pipe(v.picklist(GROUP_NAMES), v.description('"capture" is the group in the pattern, as in: user (\\S+)')),
    ),
    file: v.optional(v.pipe(v.string(), v.description('Only this file.'))),
    from: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1), v.description('Start at this line.')), 1),
  }),
  idempotent: true,
  parallel: true,
  timeoutMs: 300_000,
  verify(ctx) {
    const { pattern, exclude = '', file, group_by: by } = ctx.params;
    logsNamed(file, ctx);
    const problem = patternProblem(pattern, OPTIONS) ?? patternProblem(exclude, OPTIONS);
    if (problem || by !== 'capture' || compilePattern(pattern, OPTIONS).groups > 0) return problem;
    return 'To group by "capture", put the part of the pattern to count by in parentheses.';
  },
  async handle(ctx) {
    const { pattern, exclude, group_by: by, file, from } = ctx.params;
    const logs = readableLogs(file, ctx);
    const query = {
      pattern: compilePattern(pattern, OPTIONS),
      exclude: exclude ? compilePattern(exclude, OPTIONS) : undefined,
      from,
      limit: SHOWN,
      signal: ctx.signal,
    };
    if (by) {
      const { total, size, exact, groups } = await groupedRecords(logs, by, query);
      const heading = `${counted(total, 'matching record')}, with ${exact ? '' : 'over '}${counted(size, 'value')} of ${by}${by === 'message' ? ' (# stands for what varies)' : ''}`;
      const rows = groups.map(
        ({ value, count, repeats }) =>
          `${figure(count)} × ${value}${repeats > 0 ? ` (${figure(count + repeats)} with the repeats that lines report)` : ''}`,
      );
      return op.Continue({ feedback: [`${heading}${size > SHOWN ? `. The top ${SHOWN}` : ''}:`, ...rows].join('\n') });
    }
    const { total, matches } = await matchingLines(logs, query);
    const heading = `${counted(total, 'matching line')}${total > SHOWN ? `. The first ${SHOWN}` : ''}${total ? ':' : '.'}`;
    const rows = matches.map(({ file, line, text }) => `${logs.length > 1 ? `${file}:` : ''}${line}: ${text}`);
    return op.Continue({ feedback: [heading, ...rows].join('\n') });
  },
});
