import type { FlowEvent } from '../../../machines/flow.js';
// What the client, the workflow and the activities say to each other. Temporal's histories hold these names.
import type { JsonObject } from '../../../machines/json.js';
import { type LoopContext, type RunStart, startingContext } from '../../../machines/loop/context.js';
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

/** The steps from that count on. */
export type Unstored = { readonly from: number; readonly steps: readonly Recorded[] };

export type Limits = { readonly heartbeatTimeoutMs: number; readonly historyLength: number };

/** An execution starts a run, or takes it over from the one before. */
export type Start = { readonly limits: Limits; readonly mirrored?: Mirrored } & (
  | { readonly start: RunStart }
  | { readonly handover: Payload<Handover>; readonly previous: string; readonly seq: number }
);

export function firstCheckpointOf(start: RunStart): Checkpoint {
  return { phase: 'start', cause: 'xstate.init', context: startingContext(start) };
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
  /** Tells this task's signals from the others'. */
  readonly call: number;
  /** With a shared store: the steps to store first. */
  readonly unstored?: Unstored;
};

export type RecordTask = { readonly root: RootRun; readonly unstored: Unstored };

/** Whether the last of these runs, each the parent of the next, can take this answer. */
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

/** With no reports, the run has to wait for its thread. `early` are the batches that came before the first one's events. */
export type TaskResult = {
  readonly attempt: number;
  readonly early: readonly (readonly EventBody[])[];
  readonly reports: readonly StageReport[];
};

/** What a stage throws is part of its report, since Temporal would retry an activity that threw. */
export type StageReport = { readonly events: readonly EventBody[]; readonly usage: Usage } & (
  | { readonly event: LoopEvent }
  /** The event, as its changes from `likelyEvent`. */
  | { readonly changes: readonly Change[] }
  | { readonly failure: Failure }
);

/** A prompt is mostly the last one, and a var mostly what it was, so a history holds only the difference. */
export function likelyEvent(stage: WorkerStage, { prompt, opening, vars }: LoopContext): JsonObject {
  return stage === 'prompt' ? { type: 'prompt.ready', prompt, opening } : { vars };
}

/** A command, as a signal carries it. A cancel is Temporal's own. */
export type SentCommand = { readonly id: string } & (
  | { readonly type: 'respond'; readonly waitId: string; readonly response: SentResponse }
  | { readonly type: 'send'; readonly event: FlowEvent }
  | { readonly type: 'steer'; readonly text: string; readonly secrets?: readonly string[] }
);

/** A signal has no reply, so its sender asks for this. */
export type Verdict = { readonly taken: boolean; readonly why?: string };

/** One execution's answer: the events since a `seq`, or else the open waits. */
export type Progress = {
  /** This execution has the events from `first` up to, but without, `next`. */
  readonly first: number;
  readonly next: number;
  readonly previous?: string;
  readonly events: readonly Payload<RunEvent>[];
  readonly waits: readonly OpenWait[];
  readonly status: 'restoring' | 'running' | 'waiting' | 'ended';
};
