const MAX_BUSY_MS = 50;

/** The items, with pauses in which other work, and a cancel, can get through. */
export async function* paced<Item>(items: readonly Item[], signal: AbortSignal): AsyncGenerator<Item> {
  let busySince = Date.now();
  for (const item of items) {
    if (Date.now() - busySince > MAX_BUSY_MS) {
      await new Promise((resolve) => setTimeout(resolve));
      busySince = Date.now();
    }
    signal.throwIfAborted();
    yield item;
  }
}
