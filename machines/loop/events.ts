import type { Fault } from '../attempts.js';
import type { FileRef } from '../files.js';
import type { Note, Turn } from '../history.js';
import type { JsonObject } from '../json.js';
import type { Failure, Outcome, Reason, RunResult } from '../outcome.js';
import type { ModelReply, Prompt } from '../prompt.js';
import type {
  Background,
  CallResult,
  Changes,
  Checking,
  LoopContext,
  Meter,
  OpEvent,
  RunStart,
  VerifiedAction,
  Window,
} from './context.js';

export type { Changes, OpEvent };

/** The states that do work, apart from guards. Stored runs hold these names, so they stay even if a state is renamed. */
export const STAGES = [
  'start',
  'init',
  'prompt',
  'compact',
  'llm',
  'verify',
  'retry',
  'approval',
  'handle',
  'parallel',
  'applying',
  'delegating',
  'join',
  'waiting',
  'postIteration',
  'steered',
  'limits',
  'stopping',
  'finalize',
  'summary',
  'remember',
  'deferred',
] as const;

/** A kind of work. Every guard's state does `guard`. */
export type Stage = (typeof STAGES)[number] | 'guard';

/** A state's name: a stage's, an ending's or a guard's. */
export type Phase = (typeof STAGES)[number] | Outcome['status'] | (string & {});

export type ActionEvent = {
  readonly type: `action.${string}`;
  /** With a reply's first call: the turn, to add to the history. */
  readonly turn?: Turn;
  readonly action: VerifiedAction;
};

type TurnEvent =
  | /** `steers` counts the pending ones that it holds. */
  {
      readonly type: 'prompt.ready';
      readonly prompt: Prompt;
      readonly opening: LoopContext['opening'];
      readonly steers?: number;
    }
  | { readonly type: 'prompt.overflowed'; readonly opening: LoopContext['opening'] }
  | { readonly type: 'prompt.failed'; readonly fault: Fault; readonly models: number }
  | { readonly type: 'history.compacted'; readonly turns: number; readonly summary: Note }
  | { readonly type: 'llm.replied'; readonly reply: ModelReply; readonly window: Window }
  | {
      readonly type: 'llm.failed';
      readonly fault: Fault;
      readonly models: number;
      readonly reply: ModelReply;
      readonly window?: Window;
    }
  | { readonly type: 'reply.rejected'; readonly fault: Fault; readonly models: number }
  | { readonly type: 'retry.due' }
  | ActionEvent
  | { readonly type: 'call.rejected'; readonly feedback: string }
  | { readonly type: 'approval.granted' }
  | { readonly type: 'approval.denied'; readonly feedback: string }
  | { readonly type: 'calls.ready'; readonly resumed: boolean }
  | { readonly type: 'call.ended'; readonly call: number; readonly result: CallResult }
  | { readonly type: 'iteration.done' }
  | { readonly type: 'answer.withdrawn' };

type GuardEvent =
  | { readonly type: 'limit.reached' }
  | { readonly type: 'guard.passed' }
  | { readonly type: 'guard.crashed'; readonly error: Failure };

type ChildEvent =
  | { readonly type: 'children.ready'; readonly starts: readonly RunStart[] }
  | { readonly type: `xstate.done.actor.${string}`; readonly actorId: string }
  | { readonly type: 'child.ended'; readonly result: RunResult; readonly spawned: number; readonly heard: number }
  | { readonly type: 'children.none' }
  | { readonly type: 'children.stopped' };

type LifeEvent =
  | {
      readonly type: 'run.started';
      readonly options: JsonObject;
      readonly background: Background;
      /** The attachments that are pictures or PDFs. */
      readonly files?: readonly FileRef[];
      readonly nonce?: string;
    }
  | { readonly type: 'run.restored'; readonly phase: Phase }
  | { readonly type: 'init.done' }
  | { readonly type: 'budget.expired' }
  | { readonly type: 'cancel' }
  | { readonly type: 'steer'; readonly text: string }
  | ({ readonly type: 'finalize.done'; readonly outcome: Outcome; readonly deferred: boolean } & Changes)
  | { readonly type: 'summary.done' | 'remember.done' | 'deferred.done'; readonly outcome: Outcome };

/** What any event may carry along, which saves a transition for each. */
type Riders = {
  readonly meter?: Meter;
  readonly checking?: Checking;
  /** New `state`s, by guard. */
  readonly guards?: JsonObject;
  /** On a guard's op: the reason with which it ends a run, if it does. */
  readonly guardReason?: Reason;
  /** On the op of `postIteration`, after which the call is done with. */
  readonly closesCall?: true;
};

export type LoopEvent = (CallResult | TurnEvent | GuardEvent | ChildEvent | LifeEvent) & Riders;

export type EventOf<Type extends LoopEvent['type']> = Extract<LoopEvent, { type: Type }>;

/** What an event changes in the context. */
export type Update = Partial<LoopContext>;

export function isOp(event: LoopEvent): event is OpEvent & Riders {
  return event.type.startsWith('op.');
}

export function isAction(event: LoopEvent): event is ActionEvent & Riders {
  return event.type.startsWith('action.');
}
