import { createRuntime } from 'loopchart';
import { UsageError } from '../exit.js';
import type { StoreFlags } from '../flags.js';
import { Archive } from '../runs/archive.js';
import { screen } from '../terminal/screen.js';
import { counted, oneLine } from '../terminal/text.js';

const UNIT_MS = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

export async function rm(
  prefixes: readonly string[],
  { store, olderThan }: StoreFlags & { olderThan?: string },
): Promise<void> {
  if (prefixes.length > 0 === (olderThan !== undefined))
    throw new UsageError('Name the runs to remove, or give --older-than, such as --older-than 30d.');
  const archive = new Archive(store);
  if (olderThan !== undefined) return prune(archive, Date.now() - parseAge(olderThan));

  // Every id is found first, so that a typo removes nothing.
  const ids = await Promise.all(prefixes.map((prefix) => archive.idOf(prefix)));
  await archive.removing(async (opened) => {
    for (const id of new Set(ids)) {
      await opened.remove(id);
      screen.line(oneLine(`Removed ${id}`));
    }
  });
}

async function prune(archive: Archive, before: number): Promise<void> {
  const { runs = 0, threads = 0 } = archive.exists
    ? await archive.removing((store) => createRuntime({ store }).prune({ before }))
    : {};
  screen.line(`Removed ${counted(runs, 'run')} and ${counted(threads, 'conversation')}.`);
}

function parseAge(age: string): number {
  const [, count, unit] = /^(\d+(?:\.\d+)?)\s*([smhdw])$/.exec(age.trim()) ?? [];
  if (!unit)
    throw new UsageError(`--older-than takes a number and a unit (s, m, h, d or w), such as 30d, not "${age}".`);
  return Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS];
}
