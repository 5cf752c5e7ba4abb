import type { Outcome } from '../../../machines/outcome.js';
import { onAbort, startDeadline, unlessAborted } from '../../define/abort.js';
import { toFailure } from '../../define/json/failure.js';
import type { StageEnv } from './env.js';

/** Long enough for a slow model to write a report. */
const DEADLINE_MS = 600_000;
const DEADLINE_AFTER_CANCEL_MS = 10_000;

/**
 * Runs the work of a state from `finalize` on with a fresh signal, so that it can save work after a cancel. A cancel
 * only shortens its deadline.
 */
export async function runUnderFinalDeadline<Result>(
  env: StageEnv,
  work: (timed: StageEnv) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  const clears: (() => void)[] = [];
  const endAfter = (ms: number): void => {
    const { signal, clear } = startDeadline(ms, 'finalize');
    onAbort(signal, () => controller.abort(signal.reason));
    clears.push(clear);
  };
  endAfter(env.context.outcome?.status === 'cancelled' ? DEADLINE_AFTER_CANCEL_MS : DEADLINE_MS);
  clears.push(onAbort(env.io.signal, () => endAfter(DEADLINE_AFTER_CANCEL_MS)));
  try {
    return await work({ ...env, io: { ...env.io, signal: controller.signal } });
  } finally {
    for (const clear of clears) clear();
  }
}

/**
 * Does one piece of a run's closing work. If it throws, the error is added to the outcome, whose status and answer
 * stay.
 */
export async function attempt(
  outcome: Outcome,
  { io }: StageEnv,
  work: () => unknown,
  name = 'finalize',
): Promise<Outcome> {
  try {
    await unlessAborted(work, io.signal);
    return outcome;
  } catch (thrown) {
    const error = toFailure(thrown);
    io.emit({ type: 'warning', message: `${name}: ${error.message}` });
    // The run's first error matters more than this one, so it stays first in the message.
    const earlier = outcome.error;
    return {
      ...outcome,
      error: earlier ? { ...earlier, message: `${earlier.message} Then, in ${name}: ${error.message}` } : error,
    };
  }
}
