import type { Fault } from '../attempts.js';
import type { FileRef } from '../files.js';
import type { FlowReport } from '../flow.js';
import type { AttachmentNote, Note, Turn } from '../history.js';
import type { JsonObject } from '../json.js';
import type { Failure, Outcome, Reason, RunResult, Source } from '../outcome.js';
import type { ModelReply, Prompt } from '../prompt.js';
import type { Replied } from '../wait.js';
import type {
  Background,
  CallResult,
  Changes,
  HeldWords,
  LoopContext,
  Meter,
  OpEvent,
  RunStart,
  Shown,
  VerifiedAction,
  Window,
} from './context.js';
import type { GuardPlace, Position } from './position.js';

export type { Changes, OpEvent };

export type ActionEvent = {
  readonly type: `action.${string}`;
  /** The turn to add to the history. Only the event of a reply's first call has it. */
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
  /** A steer has come since the prompt was built, and before it was sent. */
  | { readonly type: 'prompt.outdated' }
  | { readonly type: 'prompt.failed'; readonly fault: Fault; readonly models: number }
  /** The first `turns` turns are summarised or, with no summary, have their results cleared. */
  | {
      readonly type: 'history.compacted';
      readonly turns: number;
      readonly summary?: Note;
      readonly load?: readonly string[];
    }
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
  | {
      readonly type: 'approval.granted';
      readonly edit?: { readonly args: JsonObject } & Pick<VerifiedAction, 'params' | 'instances'>;
    }
  | { readonly type: 'gate.passed'; readonly admission?: VerifiedAction['flow'] }
  | { readonly type: 'approval.denied'; readonly feedback: string }
  | { readonly type: 'calls.ready'; readonly cutOffs: number }
  | { readonly type: 'call.ended'; readonly call: number; readonly result: CallResult }
  | { readonly type: 'iteration.done' }
  | { readonly type: 'answer.withdrawn' };

/** What the `due` stage has found. `error` is what that guard's `when` or `track` has thrown. */
type DueAnswer = { readonly type: `due.${string}`; readonly error?: Failure } | { readonly type: 'guards.passed' };

type GuardEvent =
  | { readonly type: 'limit.reached' }
  | DueAnswer
  | { readonly type: 'guard.passed' }
  | { readonly type: 'guard.crashed'; readonly error: Failure };

type ChildEvent =
  /** Those in `toCancel` come back from the store only to pass their `finalize`. */
  | { readonly type: 'children.ready'; readonly starts: readonly RunStart[]; readonly toCancel?: readonly string[] }
  | { readonly type: `xstate.done.actor.${string}`; readonly actorId: string }
  /** `refusedInput` is the child's input, if one of its guards ended it on that. */
  | {
      readonly type: 'child.ended';
      readonly result: RunResult;
      readonly spawned: number;
      readonly heard: number;
      readonly refusedInput?: string;
    }
  | { readonly type: 'children.none' }
  | { readonly type: 'children.stopped' };

type LifeEvent =
  | {
      readonly type: 'run.started';
      readonly options: JsonObject;
      readonly background: Background;
      /** The attachments that are pictures or PDFs. */
      readonly files?: readonly FileRef[];
      /** The other attachments. */
      readonly attachments?: readonly AttachmentNote[];
      readonly nonce?: string;
      readonly redactedInput?: string;
    }
  | ({ readonly type: 'run.restored'; readonly isUnbegun?: boolean } & Position)
  | { readonly type: 'init.done' }
  | { readonly type: 'budget.expired' }
  | { readonly type: 'cancel'; readonly shown?: Shown }
  | { readonly type: 'steer'; readonly text: string; readonly command?: string }
  | ({ readonly type: 'finalize.done'; readonly outcome: Outcome; readonly deferred: boolean } & Changes)
  | { readonly type: 'summary.done' | 'remember.done' | 'deferred.done'; readonly outcome: Outcome };

/** Fields that any event may carry, so that they need no transitions of their own. */
type Riders = {
  readonly meter?: Meter;
  /** The guards' new states, by their names. */
  readonly guards?: JsonObject;
  /** Set on a guard's verdict. It names the guard, and the reason with which that guard would fail the run. */
  readonly by?: GuardPlace & { readonly reason?: Reason };
  /** Set on the op of `postIteration`, which finishes the current call. */
  readonly closesCall?: true;
  /** The user's reply, if it has guards to pass. */
  readonly held?: HeldWords;
  /** The reply, on the event that ends a wait. */
  readonly replied?: Replied;
  /** How the stage has moved the loop's flow. */
  readonly flow?: FlowReport;
  /** The sources that the stage has cited. */
  readonly sources?: readonly Source[];
  /** The secrets that a `redact` has removed from the user's text in this event. */
  readonly secrets?: readonly string[];
};

export type LoopEvent = (CallResult | TurnEvent | GuardEvent | ChildEvent | LifeEvent) & Riders;

export type EventOf<Type extends LoopEvent['type']> = Extract<LoopEvent, { type: Type }>;

/** What an event changes in the context. */
export type Update = Partial<LoopContext>;

export function isOp(event: LoopEvent): event is OpEvent & Riders {
  return event.type.startsWith('op.');
}

export function isDueAnswer(event: LoopEvent): event is DueAnswer & Riders {
  return event.type.startsWith('due.') || event.type === 'guards.passed';
}

export function isAction(event: LoopEvent): event is ActionEvent & Riders {
  return event.type.startsWith('action.');
}
