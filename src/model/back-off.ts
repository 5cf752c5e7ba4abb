import { type Attempts, retryDelayMs } from '../../machines/attempts.js';
import type { Emit } from '../define/events.js';

/** The work of a `retry` state: it says why, and waits. An abort ends the wait early. */
export async function backOff(attempts: Attempts, emit: Emit, signal: AbortSignal, forge?: string): Promise<void> {
  const delayMs = retryDelayMs(attempts, Math.random());
  for (const { kind, message } of attempts.faults.slice(-1)) {
    emit({ type: 'retry', attempt: attempts.faults.length, kind, reason: message, delayMs, forge });
  }
  if (delayMs === 0 || signal.aborted) return;
  await new Promise<void>((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, delayMs);
    signal.addEventListener('abort', wake);
  });
}
