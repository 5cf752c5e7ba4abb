import type { FlowEvent } from '../../../machines/flow.js';
// What the client, the workflow and the activities say to each other. Temporal's histories hold these names.
import type { JsonObject } from '../../../machines/json.js';
import { createContext, type LoopContext, type RunStart } from '../../../machines/loop/context.js';
import type { LoopEvent } from '../../../machines/loop/events.js';
import type { Allowance, Failure, Usage } from '../../../machines/outcome.js';
import type { EventBody, RunEvent } from '../../define/events.js';
import type { OpenWait } from '../../run/session/waits.js';
import type { WorkerStage, WorkerTask } from '../../states/work/perform.js';
import type { Change } from '../../store/delta.js';
import type { Recorded } from '../../store/recorder.js';
import type { Checkpoint } from '../../store/steps.js';
import type { Payload } from './payload.js';
import type { SentResponse } from './response.js';

export const WORKFLOW = 'loopchartRun';
export const ACTIVITY = {
  stage: 'loopchartStage',
  page: 'loopchartPage',
  guards: 'loopchartGuards',
  check: 'loopchartCheck',
  record: 'loopchartRecord',
} as const;
export const SIGNAL = { command: 'loopchart.command', page: 'loopchart.page', events: 'loopchart.events' } as const;
export const QUERY = { progress: 'loopchart.progress', verdict: 'loopchart.verdict', page: 'loopchart.page' } as const;

/** A larger task is fetched by query, so that a history doesn't hold the growing prompt once for every turn. */
export const MAX_INLINE_CHARS = 24_000;

/** How many of a run's steps its shared store has. */
export type Mirrored = { readonly steps: number; readonly startedAt: number };

/** The steps that the shared store may lack. `from` is how many steps come before them. */
export type Unstored = { readonly from: number; readonly steps: readonly Recorded[] };

export type Limits = { readonly heartbeatTimeoutMs: number; readonly historyLength: number };

/** The workflow's input. An execution either starts a run, or takes it over from the execution before. */
export type Start = { readonly limits: Limits; readonly mirrored?: Mirrored } & (
  | { readonly start: RunStart }
  | { readonly handover: Payload<Handover>; readonly previous: string; readonly seq: number }
);

export function buildFirstCheckpoint(start: RunStart): Checkpoint {
  return { phase: 'start', cause: 'xstate.init', context: createContext(start) };
}

export type Handover = {
  readonly checkpoints: readonly Checkpoint[];
  readonly verdicts: readonly (readonly [string, Verdict])[];
};

/** The run that a client started, as a worker's `deps` and `attachments` see it. Its children share its deps. */
export type RootRun = {
  /** The run's id, which is also the workflow's. */
  readonly id: string;
  /** The name of the run's loop. */
  readonly loop: string;
  /** The `meta` that the run was started with. Under `createHandler`, `meta.owner` is the user's id. */
  readonly meta?: JsonObject;
  /** The id of the run's thread, if it is in one. */
  readonly thread?: string;
};

export type StageTask = WorkerTask & {
  readonly root: RootRun;
  readonly response?: SentResponse;
  /** What the stage may spend before a budget is spent. */
  readonly allowance: Allowance;
  /** The run was cancelled while in `finalize`. */
  readonly isCancelled?: true;
  /** A number for this task, which its signals carry so that the workflow can match them to it. */
  readonly call: number;
  /** The steps to store before the work begins, if there is a shared store. */
  readonly unstored?: Unstored;
};

export type RecordTask = { readonly root: RootRun; readonly unstored: Unstored };

/** Asks a worker whether a run can take this response. `contexts` goes from the root down to that run. */
export type CheckTask = {
  readonly root: RootRun;
  readonly contexts: readonly LoopContext[];
  readonly response: SentResponse;
};

/** Events that an attempt at a task sends before it ends. */
export type EarlyEvents = {
  readonly call: number;
  readonly attempt: number;
  readonly index: number;
  readonly events: readonly EventBody[];
};

/**
 * What a stage's activity returns. If `reports` is empty, the run has to wait for its thread. `early` has the batches
 * of events that were signalled before the first report.
 */
export type TaskResult = {
  readonly attempt: number;
  readonly early: readonly (readonly EventBody[])[];
  readonly reports: readonly StageReport[];
};

/** What a stage throws is part of its report, since Temporal would retry an activity that threw. */
export type StageReport = { readonly events: readonly EventBody[]; readonly usage: Usage } & (
  | { readonly event: LoopEvent }
  /** The event, as its changes from `predictEvent`. */
  | { readonly changes: readonly Change[] }
  | { readonly failure: Failure }
);

/**
 * Predicts a stage's event from its context. A prompt or a var mostly stays the same, so the history needs to hold only
 * the difference from this.
 */
export function predictEvent(stage: WorkerStage, { prompt, opening, vars }: LoopContext): JsonObject {
  return stage === 'prompt' ? { type: 'prompt.ready', prompt, opening } : { vars };
}

/** A command, as a signal carries it. There is no cancel here, since that uses Temporal's own cancellation. */
export type SentCommand = { readonly id: string } & (
  | { readonly type: 'respond'; readonly waitId: string; readonly response: SentResponse }
  | { readonly type: 'send'; readonly event: FlowEvent }
  | { readonly type: 'steer'; readonly text: string; readonly secrets?: readonly string[] }
);

/** Says whether a command was taken. A signal has no reply, so its sender queries for this. */
export type Verdict = { readonly taken: boolean; readonly why?: string };

/** One execution's answer to the progress query: the events since a `seq`, or the open waits if no `seq` was given. */
export type Progress = {
  /** This execution has the events from `first` up to, but without, `next`. */
  readonly first: number;
  readonly next: number;
  readonly previous?: string;
  readonly events: readonly Payload<RunEvent>[];
  readonly waits: readonly OpenWait[];
  readonly status: 'restoring' | 'running' | 'waiting' | 'ended';
};
