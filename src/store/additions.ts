// What is committed together with a step: a thread's entries, and files.
import type { Awaitable } from '../define/context.js';
import type { Additions } from './store.js';

/** Makes what is to be committed with a step. Its `settled` is called once that commit has succeeded or failed. */
export type MakeAdditions = () => Awaitable<Additions & { settled?(isStored: boolean): Awaitable<void> }>;

export async function commitWith(
  makers: readonly MakeAdditions[],
  commit: (additions: Required<Additions>) => Awaitable<void>,
): Promise<void> {
  const made: Awaited<ReturnType<MakeAdditions>>[] = [];
  let isStored = false;
  try {
    for (const make of makers) made.push(await make());
    await commit({
      entries: made.flatMap(({ entries = [] }) => entries),
      blobs: made.flatMap(({ blobs = [] }) => blobs),
    });
    isStored = true;
  } finally {
    for (const { settled } of made) if (settled) await settled(isStored);
  }
}
