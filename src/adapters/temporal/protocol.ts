// What the client, the workflow and the activities say to each other. Temporal's histories hold these names.
import type { JsonObject } from '../../../machines/json.js';
import type { LoopContext, RunStart } from '../../../machines/loop/context.js';
import type { LoopEvent } from '../../../machines/loop/events.js';
import type { Allowance, Failure, Usage } from '../../../machines/outcome.js';
import type { EventBody, RunEvent } from '../../define/events.js';
import type { OpenWait } from '../../run/session/waits.js';
import type { WorkerStage } from '../../states/work/perform.js';
import type { Change } from '../../store/delta.js';
import type { Checkpoint } from '../../store/steps.js';
import type { Payload } from './payload.js';
import type { SentResponse } from './response.js';

export const WORKFLOW = 'loopchartRun';
export const ACTIVITY = { stage: 'loopchartStage', page: 'loopchartPage', guards: 'loopchartGuards' } as const;
export const SIGNAL = { command: 'loopchart.command', page: 'loopchart.page' } as const;
export const QUERY = { progress: 'loopchart.progress', verdict: 'loopchart.verdict', page: 'loopchart.page' } as const;

export type Limits = { readonly heartbeatTimeoutMs: number; readonly historyLength: number };

/** An execution starts a run, or takes it over from the one before. */
export type Start = { readonly limits: Limits } & (
  | { readonly start: RunStart }
  | { readonly handover: Payload<Handover>; readonly previous: string; readonly seq: number }
);

export type Handover = {
  readonly checkpoints: readonly Checkpoint[];
  readonly verdicts: readonly (readonly [string, Verdict])[];
};

/** The run that a client started. Its children share its deps. */
export type RootRun = { readonly id: string; readonly loop: string; readonly meta?: JsonObject };

export type StageTask = {
  readonly stage: WorkerStage;
  readonly root: RootRun;
  readonly context: LoopContext;
  readonly response?: SentResponse;
  /** What the stage may spend before a budget is spent. */
  readonly allowance: Allowance;
  /** The run was cancelled while in `finalize`. */
  readonly isCancelled?: true;
};

/** What a stage throws is part of its report, since Temporal would retry an activity that threw. */
export type StageReport = { readonly events: readonly EventBody[]; readonly usage: Usage } & (
  | { readonly event: LoopEvent }
  /** The event, as its changes from `lastPromptEvent`. */
  | { readonly changes: readonly Change[] }
  | { readonly failure: Failure }
);

/** A prompt is mostly the last one, so a history holds only the difference. The keys are in the event's own order. */
export function lastPromptEvent({ prompt, opening }: LoopContext): JsonObject {
  return { type: 'prompt.ready', prompt, opening };
}

export type Command = { readonly id: string } & (
  | { readonly type: 'respond'; readonly waitId: string; readonly response: SentResponse }
  | { readonly type: 'steer'; readonly text: string }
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
