/** Settles as `work` does, or rejects with the signal's reason, for work that may ignore its signal. */
export function unlessAborted<T>(work: () => T | Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    (async () => work())()
      .finally(() => signal.removeEventListener('abort', abort))
      .then(resolve, reject);
  });
}

export interface Deadline {
  readonly signal: AbortSignal;
  clear(): void;
}

/** Unlike `AbortSignal.timeout`, this keeps the process alive until it fires, and can be cleared. */
export function deadline(ms: number, what: string): Deadline {
  const controller = new AbortController();
  const timer = setTimeout(
    () => controller.abort(new DOMException(`${what} timed out after ${ms} ms.`, 'TimeoutError')),
    ms,
  );
  return { signal: controller.signal, clear: () => clearTimeout(timer) };
}
