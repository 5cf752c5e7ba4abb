import { op } from 'loopchart';
import * as v from 'valibot';
import { excerpt, logLines, logOf } from '../log.js';
import { defineAction } from '../setup.js';

const MAX_LINES = 60;
const MAX_LINE_LENGTH = 1000;
const MAX_LENGTH = 8000;

const lineNumber = v.pipe(v.number(), v.integer(), v.minValue(1));

export const readLinesAction = defineAction({
  name: 'read_lines',
  description: `Read up to ${MAX_LINES} lines in a row, such as those around an error.`,
  params: v.object({
    from: v.pipe(lineNumber, v.description('The first line. The log starts at 1.')),
    to: v.pipe(lineNumber, v.description('The last line.')),
  }),
  idempotent: true,
  verify({ params: { from, to }, vars }) {
    const lines = vars.digest?.lines ?? 0;
    if (from > lines) return `The log ends at line ${lines}.`;
    return to < from ? '"to" must not be less than "from".' : undefined;
  },
  async handle(ctx) {
    const { from, to } = ctx.params;
    const shown: string[] = [];
    let length = 0;
    for await (const batch of logLines(logOf(ctx), ctx.signal)) {
      for (const { number, text, offset } of batch) {
        if (number < from || offset > 0) continue;
        if (number > to) return op.Continue({ feedback: shown.join('\n') });
        if (shown.length === MAX_LINES || length > MAX_LENGTH) {
          return op.Continue({ feedback: `${shown.join('\n')}\n(Stopped before line ${number}.)` });
        }
        const part = excerpt(text, 0, MAX_LINE_LENGTH);
        shown.push(`${number}: ${part}${part === text ? '' : ' (cut; search_log shows any part of it)'}`);
        length += part.length;
      }
    }
    return op.Continue({ feedback: `${shown.join('\n')}\n(The log ends here.)` });
  },
});
