import { op } from 'loopchart';
import * as v from 'valibot';
import { compilePattern, patternProblem } from '../../shared/pattern.js';
import { counted } from '../../shared/wording.js';
import { logOf } from '../log.js';
import { searchLog } from '../search.js';
import { defineAction } from '../setup.js';

const SHOWN = 20;

export const searchLogAction = defineAction({
  name: 'search_log',
  description: `Count the lines that match a pattern, and see the first ${SHOWN}.`,
  params: v.object({
    pattern: v.pipe(v.string(), v.nonEmpty(), v.description('A regular expression (RE2). Case is ignored.')),
    from: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1), v.description('Start at this line.')), 1),
  }),
  idempotent: true,
  timeoutMs: 300_000,
  verify: ({ params }) => patternProblem(params.pattern, { ignoreCase: true }),
  async handle(ctx) {
    const { pattern, from } = ctx.params;
    const options = { from, limit: SHOWN, signal: ctx.signal };
    const { total, matches } = await searchLog(logOf(ctx), compilePattern(pattern, { ignoreCase: true }), options);
    const heading = `${counted(total, 'matching line')}${total > SHOWN ? `. The first ${SHOWN}` : ''}${total ? ':' : '.'}`;
    return op.Continue({ feedback: [heading, ...matches.map(({ line, text }) => `${line}: ${text}`)].join('\n') });
  },
});
