import type { RunResult, RunSummary } from 'loopchart';
import { inCliTerms } from '../wording.js';
import type { Paint, Tone } from './style.js';
import { counted, inert, oneLine, visibleJson } from './text.js';

export type Standing = RunSummary['status'] | 'interrupted';

export const TONES: Readonly<Record<Standing, Tone>> = {
  completed: 'green',
  failed: 'red',
  cancelled: 'yellow',
  waiting: 'yellow',
  interrupted: 'yellow',
  running: 'cyan',
};

/** What goes to standard output: the answer, else the typed output. */
export function answerOf({ answer, output }: RunResult): string | undefined {
  if (answer) return inert(inCliTerms(answer));
  return output === undefined ? undefined : visibleJson(output);
}

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1_000);
  return ms < 59_500 ? `${(ms / 1_000).toFixed(1)}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

export function describeStatus(status: RunResult['status'], reason: string, paint: Paint): string {
  const word = { completed: '✓ Completed', failed: '✗ Failed', cancelled: '■ Cancelled' }[status];
  return paint(TONES[status], ['exit', 'fail', 'cancelled'].includes(reason) ? word : `${word} (${oneLine(reason)})`);
}

/** How a run ended and what it cost, then why, unless the text `above` it has said so. `calls` are its whole tree's. */
export function endingOf(
  result: RunResult & { readonly calls?: number },
  paint: Paint,
  facts: readonly string[],
  above = '',
): string {
  const { status, reason, iterations, usage, error, note, answer, calls = 0 } = result;
  const tokens = `${usage.estimated ? 'about ' : ''}${counted(usage.input, 'token')} in, ${usage.output.toLocaleString('en')} out`;
  const costs = [
    iterations > 0 && counted(iterations, 'turn'),
    // Turns leave out the calls of children, forges and judges.
    calls > iterations && usage.input > 0 && counted(calls, 'model call'),
    usage.input + usage.output > 0 && tokens,
    usage.usd !== undefined && `${usage.unpriced ? 'over ' : ''}$${usage.usd.toFixed(usage.usd < 1 ? 4 : 2)}`,
    ...facts,
  ].filter(Boolean);
  const why = inCliTerms(error?.message ?? (answer ? undefined : note) ?? '');
  const line = `${describeStatus(status, reason, paint)} ${paint('dim', oneLine(`· ${costs.join(' · ')}`))}`;
  return status === 'cancelled' || above.includes(why) ? line : `${line}\n  ${oneLine(why)}`;
}
