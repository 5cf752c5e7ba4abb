import type { StoreFlags } from '../flags.js';
import { Archive } from '../runs/archive.js';
import { screen } from '../terminal/screen.js';
import { oneLine } from '../terminal/text.js';

export async function rm(prefixes: readonly string[], { store }: StoreFlags): Promise<void> {
  const archive = new Archive(store);
  // Every id is found first, so that a typo removes nothing.
  const ids = await Promise.all(prefixes.map((prefix) => archive.idOf(prefix)));
  for (const id of new Set(ids)) {
    await archive.remove(id);
    screen.line(oneLine(`Removed ${id}`));
  }
}
