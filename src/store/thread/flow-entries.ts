// A loop's flow in a thread: where it stands, and the events that wait for it. The entries belong to no run, so that
// neither an edit nor the removal of a run rewinds the flow. Only the run that holds the thread adds a snapshot, but
// anyone may add an event.
import { type FlowEvent, type KeptFlow, type PostedEvent, USER_MESSAGE } from '../../../machines/flow.js';
import type { Checkpoint } from '../../../machines/loop/checkpoint.js';
import { type EntryOf, type NewEntry, NO_RUN } from '../../../machines/thread.js';
import { isEnded } from '../steps.js';
import { StoreError } from '../store.js';
import type { ThreadStore } from './view.js';

const ENTRIES_PER_READ = 16;

type SentEvent = { readonly event: FlowEvent; readonly position: number };

export async function sendToThread(store: ThreadStore, thread: string, loop: string, event: FlowEvent): Promise<void> {
  if (!store.addToThread)
    throw new StoreError("The store lacks addToThread, so it can't keep an event for a thread's flow.");
  await store.addToThread(thread, [{ kind: 'flow', loop, event, runId: NO_RUN, at: Date.now() }]);
}

/**
 * Reads a loop's flow from its thread. `newer` is set if the thread has a later version than `known`, and `events` are
 * those that the later of the two hasn't taken.
 */
export async function readFlow(
  store: ThreadStore,
  thread: string,
  loop: string,
  known: KeptFlow | undefined,
): Promise<{ newer?: KeptFlow; events: SentEvent[] }> {
  let latest: KeptFlow | undefined;
  const sent: SentEvent[] = [];
  // Read from the end back, so that the cost doesn't grow with the thread. All the events that the flow hasn't taken
  // are at `read` or later.
  for (let to: number | undefined, from = known?.read ?? 0; to === undefined || to > from; ) {
    const filter = { kind: 'flow', from, to, latestFirst: true, limit: ENTRIES_PER_READ } as const;
    const page = (await store.readThread(thread, filter)) as EntryOf<'flow'>[];
    for (const entry of page.filter((one) => one.loop === loop)) {
      if (entry.event) sent.push(entry);
      else if (!latest) {
        const { kind: _kind, runId: _runId, at: _at, position: _position, ...flow } = entry;
        latest = flow;
        from = Math.max(from, flow.read ?? 0);
      }
    }
    to = page.length < ENTRIES_PER_READ ? from : page.at(-1)?.position;
  }
  const newer = latest && latest.version > (known?.version ?? 0) ? latest : undefined;
  const read = Math.max(known?.read ?? 0, latest?.read ?? 0);
  return { newer, events: sent.filter(({ position }) => position >= read).reverse() };
}

/**
 * Merges the events from the thread with those that are queued in the tree, in the order in which the store took them.
 */
export async function mergeInOrder(
  { store, thread, runId }: { store: ThreadStore; thread: string; runId: string },
  posts: readonly PostedEvent[],
  sent: readonly SentEvent[],
): Promise<PostedEvent[]> {
  const hasEntries = posts.some(({ number, waitId }) => (number ?? waitId) !== undefined);
  const later = hasEntries ? await store.readThread(thread, { from: sent[0]?.position }) : [];
  const findPosition = ({ number, waitId }: PostedEvent): number =>
    later.find((entry) => {
      if (entry.kind === 'wait.end') return entry.waitId === waitId;
      if (entry.kind !== 'message' || entry.runId !== runId || number === undefined) return false;
      // A steer's id ends with its number.
      return number === 0 ? entry.id === runId : entry.id !== runId && entry.id.endsWith(`:${number}`);
    })?.position ?? -1;
  // An event with no entry among these was stored with an earlier step, so it keeps its place behind the one before it.
  let position = -1;
  const placed = posts.map((post) => {
    position = Math.max(position, findPosition(post));
    return { post, position };
  });
  return [...placed, ...sent.map((one) => ({ post: { event: one.event }, position: one.position }))]
    .sort((a, b) => a.position - b.position)
    .map(({ post }) => post);
}

/** Turns a tree's checkpoints into the entries for its flows. */
export class FlowRecorder {
  /** By loop, the latest version that the thread has. */
  readonly #versions = new Map<string, number>();

  constructor(standing: readonly Checkpoint[]) {
    for (const checkpoint of standing) this.checkpoint(checkpoint, 0);
  }

  checkpoint({ phase, context: { run, flows } }: Checkpoint, at: number): NewEntry[] {
    if (!flows) return [];
    const entries: NewEntry[] = [];
    for (const { isOwn, ...flow } of flows.kept) {
      if (flow.version <= (this.#versions.get(flow.loop) ?? 0)) continue;
      this.#versions.set(flow.loop, flow.version);
      if (isOwn) entries.push({ kind: 'flow', ...flow, runId: NO_RUN, at });
    }
    if (run.parentId || !isEnded(phase)) return entries;
    // The tree ends with events that no stage could take, as after a cancel. They are left for the next message.
    for (const { event, loop, closes, takenBy } of flows.posts) {
      const isLeft = loop ? !closes : run.flow === 'own' && !takenBy.includes(run.loop);
      if (isLeft)
        entries.push({
          kind: 'flow',
          loop: loop ?? run.loop,
          event,
          runId: event.type === USER_MESSAGE ? run.id : NO_RUN,
          at,
        });
    }
    return entries;
  }
}
