import { type Attachment, maskSecrets, op } from 'loopchart';
import * as v from 'valibot';
import { excerpt, logsNamed } from '../log.js';
import { searchableLines } from '../search.js';
import { defineAction } from '../setup.js';

const MAX_LINES = 60;
const MAX_LINE_LENGTH = 1000;
const MAX_LENGTH = 8000;
/** Read but not shown: a private key is known by its first line. */
const LINES_BEFORE = 100;

const lineNumber = v.pipe(v.number(), v.integer(), v.minValue(1));

export const readLinesAction = defineAction({
  name: 'read_lines',
  description: `Read up to ${MAX_LINES} lines in a row, such as those around an error.`,
  params: v.object({
    from: v.pipe(lineNumber, v.description('The first line. The log starts at 1.')),
    to: v.pipe(lineNumber, v.description('The last line.')),
    file: v.optional(v.pipe(v.string(), v.description('Which file, if there are several.'))),
  }),
  idempotent: true,
  parallel: true,
  verify(ctx) {
    const { from, to, file } = ctx.params;
    const { digest } = ctx.vars;
    const logs = logsNamed(file, ctx);
    if (logs.length > 1 && digest?.reading) return `Name the file: ${digest.name}.`;
    const { lines = 0 } = digest?.reading?.files.find(({ name }) => name === logs[0]?.name) ?? digest ?? {};
    if (from > lines) return `The log ends at line ${lines}.`;
    return to < from ? '"to" must not be less than "from".' : undefined;
  },
  async handle(ctx) {
    const { from, to, file } = ctx.params;
    const first = Math.max(1, from - LINES_BEFORE);
    const lines = await linesOf(logsNamed(file, ctx)[0] as Attachment, first, from + MAX_LINES, ctx.signal);
    const shown: string[] = [];
    let length = 0;
    for (const [index, text] of maskSecrets(lines.join('\n')).split('\n').entries()) {
      const number = first + index;
      if (number < from) continue;
      if (number > to) return op.Continue({ feedback: shown.join('\n') });
      if (shown.length === MAX_LINES || length > MAX_LENGTH) {
        return op.Continue({ feedback: `${shown.join('\n')}\n(Stopped before line ${number}.)` });
      }
      const part = excerpt(text, 0, MAX_LINE_LENGTH);
      shown.push(`${number}: ${part}${part === text ? '' : ' (cut; search_log shows any part of it)'}`);
      length += part.length;
    }
    return op.Continue({ feedback: `${shown.join('\n')}\n(The log ends here.)` });
  },
});

async function linesOf(log: Attachment, first: number, last: number, signal: AbortSignal): Promise<string[]> {
  const lines: string[] = [];
  for await (const batch of searchableLines(log, signal)) {
    for (const { number, text, offset } of batch) {
      if (number > last) return lines;
      if (number >= first && offset === 0) lines.push(text);
    }
  }
  return lines;
}
