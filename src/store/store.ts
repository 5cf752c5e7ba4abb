import type { JsonObject } from '../../machines/json.js';
import type { Exchange } from '../../machines/loop/context.js';
import type { Phase } from '../../machines/loop/events.js';
import type { Reason, RunResult, Status } from '../../machines/outcome.js';
import type { Awaitable } from '../define/context.js';
import type { RunEvent } from '../define/events.js';
import type { Change } from './delta.js';

/** The version of the shapes in this file, and of the context that the deltas build. */
export const FORMAT_VERSION = 1;

/** One run of a tree entered a state. */
export type Step = {
  readonly runId: string;
  readonly at: number;
  /** The type of the chart's event that led here. `flush` means that nothing moved, and the step only carries events. */
  readonly cause: string;
  readonly phase: Phase;
  /** How that run's context changed since its last step. */
  readonly delta: readonly Change[];
  /** The whole tree's events since the step before, with each stream's deltas joined. */
  readonly events: readonly RunEvent[];
};

export type RunSummary = {
  readonly id: string;
  readonly loop: string;
  /** Its start. */
  readonly input: string;
  /** `running` is also what a crashed run says. */
  readonly status: Status | 'running' | 'waiting';
  readonly reason?: Reason;
  readonly iterations: number;
  readonly startedAt: number;
  readonly updatedAt: number;
  readonly thread?: string;
  readonly meta?: JsonObject;
};

/** A root run, with its descendants' steps among its own. */
export type StoredRun = { readonly summary: RunSummary; readonly steps: readonly Step[] };

export type Thread = {
  readonly exchanges: readonly (Exchange & { readonly runId: string })[];
  /** Each loop's last result. */
  readonly results: readonly RunResult[];
};

export interface Lease {
  release(): Awaitable<void>;
}

export interface Store {
  /**
   * Commits a step and the summary together. `index` counts the run's steps from 0: unless it is the next, this throws
   * and stores nothing, which stops an owner that has been replaced.
   */
  append(index: number, step: Step, summary: RunSummary): Awaitable<void>;
  read(id: string): Awaitable<StoredRun | undefined>;
  /** The latest first. */
  list(): Awaitable<RunSummary[]>;
  /** Also takes the run out of its thread. False if there was no such run; throws while `run:<id>` is claimed. */
  remove(id: string): Awaitable<boolean>;
  /** Sole ownership of `key`, or nothing while a living owner has it. */
  claim(key: string): Awaitable<Lease | undefined>;
  readThread(id: string): Awaitable<Thread | undefined>;
  writeThread(id: string, thread: Thread): Awaitable<void>;
}

export class StoreError extends Error {
  override readonly name = 'StoreError';
}

/** What `append` throws when `index` isn't the next. */
export function outOfTurn(id: string, index: number): StoreError {
  return new StoreError(
    index === 0
      ? `A run "${id}" is already stored. Resume it, or give the new run another id.`
      : `The run "${id}" has been continued or removed elsewhere.`,
  );
}

export function beingRun(id: string): StoreError {
  return new StoreError(`The run "${id}" is already running: a living process owns it.`);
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

export async function claimRun(store: Store, id: string): Promise<Lease> {
  const lease = await store.claim(runKey(id));
  if (!lease) throw beingRun(id);
  return lease;
}
