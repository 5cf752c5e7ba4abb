import type { JsonObject } from '../../machines/json.js';
import type { Phase, Point } from '../../machines/loop/position.js';
import type { Reason, Status, Usage } from '../../machines/outcome.js';
import type { NewEntry, RunWait, Span, ThreadEntry } from '../../machines/thread.js';
import type { Awaitable } from '../define/context.js';
import type { RunEvent } from '../define/events.js';
import type { Change } from './delta.js';

/** The version of the shapes in this file, and of the context that the deltas build. */
export const FORMAT_VERSION = 3;

/** One run of a tree entered a state. */
export type Step = {
  readonly runId: string;
  readonly at: number;
  /** The type of the chart's event that led here. `flush` means that nothing moved, and the step only carries events. */
  readonly cause: string;
  readonly phase: Phase;
  /** On a guard's step: which of the chart's groups of guards it checks in. */
  readonly point?: Point;
  /** How often the state's work has begun, if this is the run's last step. Once unless set. */
  readonly starts?: number;
  /** How that run's context changed since its last step. */
  readonly delta: readonly Change[];
  /** The whole tree's events since the step before, with each stream's deltas joined. */
  readonly events: readonly RunEvent[];
};

export type RunSummary = {
  readonly id: string;
  readonly loop: string;
  /** Its start, as the loop's `redact` left it. */
  readonly input: string;
  /** `running` is also what a crashed run says. */
  readonly status: Status | 'running' | 'waiting';
  readonly reason?: Reason;
  readonly iterations: number;
  /** What the run and its children have spent so far. Formats 1 and 2 didn't keep it. */
  readonly usage?: Usage;
  readonly startedAt: number;
  readonly updatedAt: number;
  readonly thread?: string;
  /** A fork is no part of its original's thread, but quotes it, and so is erased with it. */
  readonly forkedIn?: string;
  /** Whose memory the run uses. Formats 1 and 2 kept it in the run's context alone. */
  readonly memoryScope?: string;
  readonly meta?: JsonObject;
  /** The tree's open waits, if it has any. */
  readonly waits?: readonly RunWait[];
  /** The earliest of their deadlines. */
  readonly deadline?: number;
  /** How many steers wait for the run's next turn, if any do. */
  readonly steers?: number;
  /** The ids of the latest steers and answers that the run has applied, so that none applies twice. */
  readonly commands?: readonly string[];
  /** The steps from this index on are enough to go on with the run; all of them unless set. */
  readonly base?: number;
  /** Set if Temporal runs it: how many of the workflow's steps are stored, and the run's place in its thread's line. */
  readonly temporal?: { readonly steps: number; readonly place?: number };
  /** The part of its thread that the run was given. */
  readonly earlier?: Span;
  /** Set by `list` on a run whose summary can't be read. Only its `id` is then known. */
  readonly damage?: string;
  /** Set in an export that has `[hidden-1]` and so on in place of secrets. */
  readonly masked?: true;
};

/** A root run, with its descendants' steps among its own. */
export type StoredRun = {
  readonly summary: RunSummary;
  readonly steps: readonly Step[];
  /** The entries in `summary.earlier`, so that the run can be exported, replayed and forked by itself. */
  readonly earlier?: readonly ThreadEntry[];
};

export interface Lease {
  release(): Awaitable<void>;
}

/** What is committed with a step. */
export interface Additions {
  /** They go to the end of `summary.thread`, which the first of them makes. */
  readonly entries?: readonly NewEntry[];
  /** Each is kept once, under the hex SHA-256 of its bytes, until the last run that added it is removed. */
  readonly blobs?: readonly { readonly hash: string; readonly bytes: Uint8Array }[];
}

export interface Page {
  /** Only ids that start so. */
  readonly prefix?: string;
  /** No limit unless set. */
  readonly limit?: number;
  /** The last id of the page before. It is an error if that is no longer stored. */
  readonly after?: string;
}

export interface RunFilter extends Page {
  readonly thread?: string;
  readonly status?: RunSummary['status'];
  /** If true, only runs with an open wait. Such a run is still `running` while another of its children works. */
  readonly hasWaits?: boolean;
  /** Only runs whose `deadline` is this time or earlier. */
  readonly dueBy?: number;
  /** Only runs of the loop with this name. */
  readonly loop?: string;
  /** Only runs whose `meta.owner` is this, as the id of the user who began a handler's run is. */
  readonly owner?: string;
  /** Only runs whose `updatedAt` is earlier than this time. */
  readonly before?: number;
}

/** The kind of the entries that hold what `redact` took from a thread. */
export const SECRETS: string = 'secrets';

/** These are looked for in threads that may have none of them, so a store should find them without a scan. */
export const INDEXED_KINDS: readonly string[] = ['withdrawal', SECRETS, 'title', 'flow'];

export interface EntryFilter extends Partial<Span> {
  /** The stores that we ship give entries of the kind `secrets` only if it is named here, and don't count them in `limit` otherwise. */
  readonly kind?: NewEntry['kind'];
  /** No limit unless set. */
  readonly limit?: number;
  /** The earliest comes first unless this is set. */
  readonly latestFirst?: boolean;
}

/** `updatedAt` is the `at` of the last entry that was added. */
export type ThreadSummary = { readonly id: string; readonly updatedAt: number };

export type AppendOptions = Additions & {
  readonly lease?: Lease;
  /** Steps that share the commit. They take the places just before `index`, so the first of them must be the run's next. */
  readonly preceding?: readonly Step[];
};

export interface NewMemory {
  readonly scope: string;
  /** The id of the run that it tells of, which needn't be in this store. */
  readonly id: string;
  readonly text: string;
  /** What it can be found by. No term is given twice. */
  readonly terms: readonly string[];
}

/**
 * What `storeMemory` needs of a store, which has all of these methods or none. Such a store erases an entry when the run
 * of its id is removed, and in the commit that adds a `withdrawal` of that run.
 */
export interface MemoryTables {
  /** Replaces the scope's entry of that id. The store gives the entry a key, which is higher than those of the scope's others. */
  addMemory(entry: NewMemory): Awaitable<void>;
  /** For each term, the `limit` highest keys of the scope's entries that have it, in any order. */
  findMemories(scope: string, terms: readonly string[], limit: number): Awaitable<number[][]>;
  /** Leaves out a key that isn't one of the scope's. */
  readMemories(scope: string, keys: readonly number[]): Awaitable<{ key: number; text: string }[]>;
  removeMemories(scope: string, ids: readonly string[]): Awaitable<void>;
}

export const MEMORY_METHODS = ['addMemory', 'findMemories', 'readMemories', 'removeMemories'] as const;

/** The ids of the runs that the withdrawals among these entries take back. */
export function withdrawnRunsIn(entries: readonly NewEntry[] = []): string[] {
  return entries.flatMap((entry) => (entry.kind === 'withdrawal' ? entry.runs : []));
}

/**
 * Where runs and threads are kept. JSON comes back as it was given, with its keys in order, and an id may be any string.
 * `storeContract` checks an implementation.
 */
export interface Store extends Partial<MemoryTables> {
  /**
   * Commits a step, the summary and the additions together. It throws and stores nothing if `index`, which counts the
   * run's steps from 0, isn't the next, or if `lease` has been lost. That stops an owner that has been replaced.
   */
  append(index: number, step: Step, summary: RunSummary, more?: AppendOptions): Awaitable<void>;
  /** True for a store whose `append` takes `preceding`. Any other gets a commit for each step. */
  readonly sharesCommits?: boolean;
  /** With `from`, only the steps from that index on, and no `earlier`. */
  read(id: string, range?: { from?: number }): Awaitable<StoredRun | undefined>;
  readSummary(id: string): Awaitable<RunSummary | undefined>;
  /** The latest to start comes first. */
  list(filter?: RunFilter): Awaitable<RunSummary[]>;
  /**
   * Erases the run, its blobs, its thread entries and every later entry of the kind `summary`, which may quote it. A thread
   * goes with its last entry. False if there was no such run; throws while `run:<id>` is claimed.
   */
  remove(id: string): Awaitable<boolean>;

  /**
   * Adds entries that belong to no run's step, such as a title, to the end of a thread, which the first of them makes. A
   * store that lacks this can't rename a thread, or keep an event that the app sends to a thread's flow.
   */
  addToThread?(id: string, entries: readonly NewEntry[]): Awaitable<void>;
  /** Empty for an unknown thread. */
  readThread(id: string, filter?: EntryFilter): Awaitable<ThreadEntry[]>;
  /** The latest to be added to comes first. */
  listThreads(page?: Page): Awaitable<ThreadSummary[]>;
  /** Erases the thread, its runs and those `forkedIn` it, or throws and erases nothing while one is claimed. False if there was nothing. */
  removeThread(id: string): Awaitable<boolean>;
  readBlob(hash: string): Awaitable<Uint8Array | undefined>;

  /** Sole ownership of `key`, or nothing while a living owner has it. */
  claim(key: string): Awaitable<Lease | undefined>;
  /**
   * Listens to `run:<id>` or `thread:<id>`, in every process, this one too. `listener` is given each published message, and
   * is called with none after that run or thread may have changed. Gives the function that stops it, once it is listening.
   */
  subscribe(key: string, listener: (message?: string) => void): Awaitable<() => void>;
  /** Sends JSON text of up to `MAX_MESSAGE_BYTES` to those who listen now, in order. It isn't kept, and an outage may lose it. */
  publish(key: string, message: string): Awaitable<void>;
}

/** In UTF-8. With its key, a message fits a Postgres notification. */
export const MAX_MESSAGE_BYTES = 6_000;

const METHODS = [
  'append',
  'read',
  'readSummary',
  'list',
  'remove',
  'readThread',
  'listThreads',
  'removeThread',
  'readBlob',
  'claim',
  'subscribe',
  'publish',
] as const satisfies readonly (keyof Store)[];

export function checkStore(store: Store): void {
  const missing = METHODS.filter((name) => typeof store[name] !== 'function');
  if (missing.length > 0)
    throw new TypeError(`The store lacks ${missing.join(', ')}. Check it with storeContract, from loopchart/testing.`);
}

export type StoreErrorCode =
  /** Another process is at work on the run. */
  | 'owned'
  /** The run has been continued, removed or taken over elsewhere, or its id is taken. */
  | 'overtaken'
  | 'no_such_run'
  | 'no_such_page'
  /** The runtime is draining, and takes no new work. */
  | 'draining';

export class StoreError extends Error {
  override readonly name = 'StoreError';
  /** Set on the errors that a program may want to handle. A damaged or unreachable store gives none. */
  readonly code: StoreErrorCode | undefined;

  constructor(message: string, options?: ErrorOptions & { readonly code?: StoreErrorCode }) {
    super(message, options);
    this.code = options?.code;
  }
}

export function hasCode(thrown: unknown, code: StoreErrorCode): boolean {
  return Object(thrown).code === code;
}

/** What `append` throws when `index` isn't the next. */
export function outOfTurn(id: string, index: number): StoreError {
  return new StoreError(
    index === 0
      ? `A run "${id}" is already stored. Resume it, or give the new run another id.`
      : `The run "${id}" has been continued or removed elsewhere.`,
    { code: 'overtaken' },
  );
}

export function leaseLost(id: string): StoreError {
  const message = `This process no longer owns the run "${id}", which may have been continued elsewhere.`;
  return new StoreError(message, { code: 'overtaken' });
}

export function noSuchPage(after: string): StoreError {
  const message = `Nothing can be listed after "${after}", which isn't stored. List again from the start.`;
  return new StoreError(message, { code: 'no_such_page' });
}

export function noSuchRun(id: string): StoreError {
  return new StoreError(`No run "${id}" is stored.`, { code: 'no_such_run' });
}

export function beingRun(id: string): StoreError {
  return new StoreError(`The run "${id}" is already running: a living process owns it.`, { code: 'owned' });
}

export function newerFormat(what: string, version: number): StoreError {
  return new StoreError(
    `${what} is of format version ${version}, which is newer than the ${FORMAT_VERSION} that this release reads. Upgrade loopchart.`,
  );
}

/** What the owner of a run claims. */
export function runKey(id: string): string {
  return `run:${id}`;
}

export function threadKey(id: string): string {
  return `thread:${id}`;
}

/** With the steps from the summary's `base` on, which are enough to go on with the run. */
export async function readLatest(store: Store, id: string): Promise<StoredRun | undefined> {
  const summary = await store.readSummary(id);
  return summary && store.read(id, { from: summary.base ?? 0 });
}
