import type { JsonObject } from '../../machines/json.js';
import type { Phase, Point } from '../../machines/loop/position.js';
import type { Reason, Status, Usage } from '../../machines/outcome.js';
import type { NewEntry, RunWait, Span, ThreadEntry } from '../../machines/thread.js';
import type { Awaitable } from '../define/context.js';
import type { RunEvent } from '../define/events.js';
import type { Change } from './delta.js';

/** The version of the shapes in this file, and of the context that the deltas build. */
export const FORMAT_VERSION = 3;

/** The stored record that one run of a tree has entered a state. */
export type Step = {
  /** The id of the run that moved, which may be a child. */
  readonly runId: string;
  /** When the step was recorded, in milliseconds since 1970. */
  readonly at: number;
  /** The type of the chart's event that led here. `flush` means that nothing moved, and the step only has events. */
  readonly cause: string;
  /** The state that the run entered. */
  readonly phase: Phase;
  /** On a guard's step, this says which of the chart's groups of guards it belongs to. */
  readonly point?: Point;
  /** How often the state's work has begun, if this is the run's last step. Defaults to 1. */
  readonly starts?: number;
  /** How that run's context changed since its last step. */
  readonly delta: readonly Change[];
  /** The whole tree's events since the step before, with each stream's deltas joined. */
  readonly events: readonly RunEvent[];
};

/** What a store lists of a root run. It is written again with each step. */
export type RunSummary = {
  /** The id of the root run. */
  readonly id: string;
  /** The name of its loop. */
  readonly loop: string;
  /** The first 200 characters of the run's input, with secrets removed by the loop's `redact`. */
  readonly input: string;
  /** How the run stands. A run whose process has crashed is still `running`. */
  readonly status: Status | 'running' | 'waiting';
  /** Why the run ended, once it has. */
  readonly reason?: Reason;
  /** How many turns the root has begun. */
  readonly iterations: number;
  /** What the run and its children have spent so far. Runs that were stored in format 1 or 2 lack it. */
  readonly usage?: Usage;
  /** When the run started, in milliseconds since 1970. */
  readonly startedAt: number;
  /** When its latest step was recorded, in milliseconds since 1970. */
  readonly updatedAt: number;
  /** The id of the run's thread, if it has one. */
  readonly thread?: string;
  /**
   * For a fork, this is the thread of its original. The fork is no part of that thread, but quotes it, and so is erased
   * with it.
   */
  readonly forkedIn?: string;
  /** Says whose memory the run uses. Runs that were stored in format 1 or 2 have this in their context alone. */
  readonly memoryScope?: string;
  /** The notes that the run was given as `meta`. `createHandler` puts the user's id in `meta.owner`. */
  readonly meta?: JsonObject;
  /** The open waits of the run and its children, if there are any. */
  readonly waits?: readonly RunWait[];
  /** The earliest deadline of those waits, in milliseconds since 1970. */
  readonly deadline?: number;
  /** How many steers wait for the run's next turn, if any do. */
  readonly steers?: number;
  /** The ids of the latest steers and answers that the run has applied, so that none applies twice. */
  readonly commands?: readonly string[];
  /** The index of the first step that a resume has to read. Defaults to 0. */
  readonly base?: number;
  /**
   * Set if Temporal runs it. `steps` counts the workflow's steps that are stored, and `place` orders the run among
   * those of its thread.
   */
  readonly temporal?: { readonly steps: number; readonly place?: number };
  /** The range of the thread's entries that the run was given as the earlier conversation. */
  readonly earlier?: Span;
  /** Says why the summary can't be read, when `list` finds a damaged run. Only the `id` is then reliable. */
  readonly damage?: string;
  /** Set in an export that has `[hidden-1]` and so on in place of secrets. */
  readonly masked?: true;
};

/** All that a store has of a root run and its descendants. `replay`, `runtime.fork` and `exportRun` take this. */
export type StoredRun = {
  /** How the run stood after its latest step. */
  readonly summary: RunSummary;
  /** The steps of the root and of its descendants, in the order in which they were stored. */
  readonly steps: readonly Step[];
  /**
   * The thread's entries in the range `summary.earlier`. With them, the run can be exported, replayed and forked by
   * itself.
   */
  readonly earlier?: readonly ThreadEntry[];
};

/** The sole ownership of a key, as `store.claim` grants it. It lasts until it is released, or its process dies. */
export interface Lease {
  /** Gives the key up, so that another owner can claim it. */
  release(): Awaitable<void>;
}

/** What a store has to commit together with a step. */
export interface Additions {
  /** Entries to add to the end of the thread `summary.thread`. The first entry creates the thread. */
  readonly entries?: readonly NewEntry[];
  /** The bytes of files. Keep each once, under its hex SHA-256, until the last run that added it is removed. */
  readonly blobs?: readonly { readonly hash: string; readonly bytes: Uint8Array }[];
}

/** Chooses one page of a list of runs or threads. */
export interface Page {
  /** Lists only the ids that start with this text. */
  readonly prefix?: string;
  /** The most items to list. Defaults to no limit. */
  readonly limit?: number;
  /**
   * The last id of the page before. If that is no longer stored, listing throws a `StoreError` with the code
   * `no_such_page`.
   */
  readonly after?: string;
}

/** Chooses the runs that `store.list` returns. A run has to meet every condition that is set. */
export interface RunFilter extends Page {
  /** Lists only the runs of this thread. */
  readonly thread?: string;
  /** Lists only the runs with this status. */
  readonly status?: RunSummary['status'];
  /**
   * If true, lists only the runs with an open wait. Such a run is still `running` while another of its children works.
   */
  readonly hasWaits?: boolean;
  /** Lists only the runs whose `deadline` is this time or earlier. */
  readonly dueBy?: number;
  /** Lists only the runs of the loop with this name. */
  readonly loop?: string;
  /** Lists only the runs with this `meta.owner`, which is where `createHandler` puts the user's id. */
  readonly owner?: string;
  /** Lists only the runs whose `updatedAt` is earlier than this time. */
  readonly before?: number;
}

/** The kind of the entries that hold what `redact` took from a thread. */
export const SECRETS: string = 'secrets';

/**
 * The engine looks for these kinds of entry in threads that may have none, so a store should find them without a scan.
 */
export const INDEXED_KINDS: readonly string[] = ['withdrawal', SECRETS, 'title', 'flow'];

/** Chooses the entries that `store.readThread` returns. */
export interface EntryFilter extends Partial<Span> {
  /**
   * Returns only the entries of this kind. The shipped stores return `secrets` entries only when they are named here,
   * and otherwise don't count them in `limit`.
   */
  readonly kind?: NewEntry['kind'];
  /** The most entries to return. Defaults to no limit. */
  readonly limit?: number;
  /** Starts from the latest entry instead of the earliest. Defaults to false. */
  readonly latestFirst?: boolean;
}

/** What a store lists of a thread. */
export type ThreadSummary = {
  /** The thread's id. */
  readonly id: string;
  /** The `at` of the last entry that was added, in milliseconds since 1970. */
  readonly updatedAt: number;
};

export type AppendOptions = Additions & {
  /** The writer's claim on the run. The commit must fail if that claim has been lost. */
  readonly lease?: Lease;
  /**
   * Earlier steps that share this commit. They take the places just before `index`, so the first of them must be the
   * run's next step.
   */
  readonly preceding?: readonly Step[];
};

/** One remembered exchange, as `storeMemory` gives it to a store. */
export interface NewMemory {
  /** Says whose memory it is, such as a user's id. */
  readonly scope: string;
  /** The id of the run that is remembered, which needn't be in this store. */
  readonly id: string;
  /** The text to recall. */
  readonly text: string;
  /** The search terms by which the text can be found. No term is given twice. */
  readonly terms: readonly string[];
}

/**
 * The methods that `storeMemory` needs. A store has all of them or none. A store that has them must also erase a run's
 * memory when that run is removed, and in the commit that adds a `withdrawal` of that run.
 */
export interface MemoryTables {
  /**
   * Adds an entry, in place of any with the same scope and id. The store gives it a numeric key, which must be higher
   * than the keys of the scope's other entries.
   */
  addMemory(entry: NewMemory): Awaitable<void>;
  /**
   * Returns a list for each term: the `limit` highest keys of the scope's entries that have that term, in any order.
   */
  findMemories(scope: string, terms: readonly string[], limit: number): Awaitable<number[][]>;
  /** Returns the texts of the entries with these keys. A key that isn't one of the scope's is left out. */
  readMemories(scope: string, keys: readonly number[]): Awaitable<{ key: number; text: string }[]>;
  /** Erases the scope's entries with these ids. An unknown id is ignored. */
  removeMemories(scope: string, ids: readonly string[]): Awaitable<void>;
}

export const MEMORY_METHODS = ['addMemory', 'findMemories', 'readMemories', 'removeMemories'] as const;

/** The ids of the runs that the withdrawals among these entries take back. */
export function listWithdrawnRuns(entries: readonly NewEntry[] = []): string[] {
  return entries.flatMap((entry) => (entry.kind === 'withdrawal' ? entry.runs : []));
}

/**
 * Where a runtime saves runs and threads. `memoryStore`, `sqliteStore` and `postgresStore` make one.
 *
 * For another database, implement this interface, and check it with `storeContract` from `loopchart/testing`. Each
 * method may return its value or a promise. JSON must come back as it was given, with its keys in order, and an id may
 * be any string.
 */
export interface Store extends Partial<MemoryTables> {
  /**
   * Commits a step, the summary and the additions together. `index` counts the run's steps from 0. If it isn't the next
   * one, or if `lease` has been lost, this throws and stores nothing. That is what stops a process that no longer owns
   * the run.
   */
  append(index: number, step: Step, summary: RunSummary, more?: AppendOptions): Awaitable<void>;
  /**
   * Set this to true if `append` takes `preceding`, so that several steps can share a commit. By default each step has
   * its own.
   */
  readonly sharesCommits?: boolean;
  /**
   * Returns a root run, or undefined if there is none. With `from`, it has only the steps from that index on, and no
   * `earlier`.
   */
  read(id: string, range?: { from?: number }): Awaitable<StoredRun | undefined>;
  /** Returns a root run's summary, or undefined if there is no such run. */
  readSummary(id: string): Awaitable<RunSummary | undefined>;
  /** Lists the root runs that match, starting with the one that started last. */
  list(filter?: RunFilter): Awaitable<RunSummary[]>;
  /**
   * Erases a run, its blobs and its thread entries, and every later `summary` entry of that thread, which may quote it.
   * A thread is erased with its last entry. Returns false if there was no such run, and throws while `run:<id>` is
   * claimed.
   *
   * This bypasses the runtime, so of the memories only `storeMemory` forgets the run.
   */
  remove(id: string): Awaitable<boolean>;

  /**
   * Adds entries that belong to no run's step, such as a title, to the end of a thread. The first entry creates the
   * thread. A store without this method can't rename a thread, or keep an event that the app sends to a thread's flow.
   */
  addToThread?(id: string, entries: readonly NewEntry[]): Awaitable<void>;
  /** Returns a thread's entries in the order of their positions, or an empty list for an unknown thread. */
  readThread(id: string, filter?: EntryFilter): Awaitable<ThreadEntry[]>;
  /** Lists the threads, starting with the one that was added to last. */
  listThreads(page?: Page): Awaitable<ThreadSummary[]>;
  /**
   * Erases a thread, its runs and the runs that were `forkedIn` it. Returns false if there was nothing to erase. While
   * one of those runs is claimed, it throws and erases nothing. In an app, prefer `runtime.threads.remove`, which
   * cancels the runs first and has any memory forget them.
   */
  removeThread(id: string): Awaitable<boolean>;
  /** Returns the bytes that were stored under this hash, or undefined if there are none. */
  readBlob(hash: string): Awaitable<Uint8Array | undefined>;

  /**
   * Takes sole ownership of `key`, among all the processes that share the store. Returns undefined, without waiting, if
   * a living owner has it.
   */
  claim(key: string): Awaitable<Lease | undefined>;
  /**
   * Listens to the key `run:<id>` or `thread:<id>`. `listener` is given each message that any process publishes there,
   * this one included. It is also called with no message whenever that run or thread may have changed. Once it is
   * listening, this returns the function that stops it.
   */
  subscribe(key: string, listener: (message?: string) => void): Awaitable<() => void>;
  /**
   * Sends JSON text of up to `MAX_MESSAGE_BYTES` to those who listen to the key now. Messages arrive in order. They
   * aren't kept, and an outage may lose them.
   */
  publish(key: string, message: string): Awaitable<void>;
}

/**
 * The most bytes of UTF-8 that the engine passes to `store.publish` at once. A message of this size fits a Postgres
 * notification, together with its key.
 */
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

/** The kinds of `StoreError` that a program may want to handle. */
export type StoreErrorCode =
  /** Another process is at work on the run. */
  | 'owned'
  /** The run has been continued, removed or taken over elsewhere, or its id is taken. */
  | 'overtaken'
  /** The store has no run with that id. */
  | 'no_such_run'
  /** The id from which a page was to start isn't stored. */
  | 'no_such_page'
  /** The runtime is draining, and takes no new work. */
  | 'draining';

/** The error for a failure of the store, or for something that can't be done with a stored run or an export. */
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

/** Makes the error that `append` throws when `index` isn't the run's next step. */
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

/** Returns the key that the owner of a run claims, and that its followers subscribe to. */
export function runKey(id: string): string {
  return `run:${id}`;
}

export function threadKey(id: string): string {
  return `thread:${id}`;
}

/** Reads a run with only the steps from its summary's `base` on, which are enough to go on with it. */
export async function readLatest(store: Store, id: string): Promise<StoredRun | undefined> {
  const summary = await store.readSummary(id);
  return summary && store.read(id, { from: summary.base ?? 0 });
}
