type Timer = ReturnType<typeof setTimeout>;

/**
 * Everywhere else it is harmless to clear a timer that has fired, or none. Temporal's `clearTimeout` fails the workflow
 * task for it. Each execution has its own globals, so no other workflow sees this change.
 */
export function makeClearingHarmless(): void {
  const { setTimeout: set, clearTimeout: clear } = globalThis;
  const pending = new Set<Timer>();
  Object.assign(globalThis, {
    setTimeout(work: () => void, ms = 0): Timer {
      const timer: Timer = set(() => pending.delete(timer) && work(), ms);
      pending.add(timer);
      return timer;
    },
    clearTimeout(timer: Timer): void {
      if (pending.delete(timer)) clear(timer);
    },
  });
}
