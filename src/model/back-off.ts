import { type Attempts, retryDelayMs } from '../../machines/attempts.js';
import { sleep } from '../define/abort.js';
import type { Emit } from '../define/events.js';

/** Does the work of a `retry` state: it emits why the attempt failed, and waits. An abort ends the wait early. */
export async function backOff(attempts: Attempts, emit: Emit, signal: AbortSignal, forge?: string): Promise<void> {
  const delayMs = retryDelayMs(attempts, Math.random());
  for (const { kind, message } of attempts.faults.slice(-1)) {
    emit({ type: 'retry', attempt: attempts.faults.length, kind, reason: message, delayMs, forge });
  }
  if (delayMs > 0) await sleep(delayMs, signal);
}
