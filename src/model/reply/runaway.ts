import type { Fault } from '../../../machines/attempts.js';
import { type Problem, problems, toBadReplyFault } from './problems.js';

export const MAX_REPLY_CHARS = 4_000_000;

const WINDOW_CHARS = 8_000;
const MAX_PERIOD_CHARS = 2_000;
/** Repetition can be honest, as in a table of zeros, so it is cut only once it has cost real time or space. */
const PATIENCE_MS = 5_000;
const PATIENCE_CHARS = 512_000;

export class RunawayError extends Error {
  readonly fault: Fault;

  constructor(problem: Problem) {
    super(problem.problem);
    this.fault = toBadReplyFault(problem);
  }
}

/** Gives a function to pass each delta to. It throws once the reply is too long, or repeats without end. */
export function watchForRunaway(): (text: string) => void {
  let total = 0;
  let window = '';
  let repeated = 0;
  let since = Date.now();
  return (text) => {
    total += text.length;
    if (total > MAX_REPLY_CHARS)
      throw new RunawayError({ problem: `The reply was longer than ${MAX_REPLY_CHARS} characters. Write less.` });
    window += text;
    if (window.length < WINDOW_CHARS) return;
    if (window.includes(window.slice(0, -MAX_PERIOD_CHARS), 1)) {
      repeated += window.length;
      if (repeated >= PATIENCE_CHARS || Date.now() - since >= PATIENCE_MS) {
        throw new RunawayError({ problem: problems.endless, code: 'endless' });
      }
    } else {
      repeated = 0;
      since = Date.now();
    }
    window = '';
  };
}
