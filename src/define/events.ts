import type { Fault } from '../../machines/attempts.js';
import type { FlowEvent, FlowMove } from '../../machines/flow.js';
import type { Json, JsonObject } from '../../machines/json.js';
import type { GuardPoint, ReflectionLevel, Wait } from '../../machines/loop/context.js';
import type { OpEvent } from '../../machines/loop/events.js';
import type { Phase } from '../../machines/loop/position.js';
import type { Failure, Outcome, Reason, RunResult, Status, Usage } from '../../machines/outcome.js';
import type { Message, Sections } from '../../machines/prompt.js';
import type { FlowOutline } from './flow/outline.js';
import type { ResponseFacts, ServerAddress } from './model.js';

/** The `nodeId` of the streams that hold the model's thinking. */
export const THOUGHT_NODE = 're-act-loop-thought';
/** The `nodeId` of the streams that hold the answer. */
export const ANSWER_NODE = 're-act-loop-answer-payload';

export type StreamRef = {
  /** Identifies the stream. All its events have the same id. */
  readonly streamId: string;
  /** Says where the stream belongs on a screen: `ANSWER_NODE`, `THOUGHT_NODE` or a node of your own. */
  readonly nodeId: string;
};

/** These are set on a guard's event if the guard or its judge failed, and the run went on without a verdict. */
type Skippable = { readonly skipped?: true; readonly error?: Failure };

/** What the `perception` guard has made of the task so far. */
export type Perception = {
  /** Up to 12 topics that the task is about. */
  readonly topics: readonly string[];
  /** Up to 12 keywords of the task. */
  readonly keywords: readonly string[];
  /** A short account of where the work stands. */
  readonly summary: string;
  /** How sure the model says it is, from 0 to 1. */
  readonly confidence: number;
};

/** The events that guards emit themselves, with `ctx.report`. */
export type GuardReport =
  /** One of your own guards has reported something. */
  | { readonly type: `guard.${string}`; readonly data?: Json }
  /**
   * The `spin` guard has checked. `warnings` counts its warnings in a row, and `stopped` means that it ends the run.
   */
  | ({
      readonly type: 'spin';
      /** `repeat` and `cycle` mean that the same calls gave the same results. `judged` is a model's opinion. */
      readonly kind: 'repeat' | 'cycle' | 'judged';
      readonly spinning: boolean;
      readonly warnings: number;
      readonly reason?: string;
      readonly stopped?: true;
    } & Skippable)
  /** The `verification` guard has checked whether the goal is `met`. With `onExit`, it was checking an answer. */
  | ({
      readonly type: 'verification';
      readonly onExit: boolean;
      readonly met?: boolean;
      readonly reason?: string;
      readonly nextSteps?: string;
    } & Skippable)
  /** The `reflection` guard has asked a model for advice. */
  | ({ readonly type: 'reflection'; readonly level: ReflectionLevel; readonly advice?: string } & Skippable)
  /** The `perception` guard has read the task again. `changed` says whether the topics are new. */
  | ({ readonly type: 'perception'; readonly changed: boolean } & Partial<Perception> & Skippable);

/** The fields that depend on an event's `type`. */
export type EventBody =
  /** A run has started or, with `resumed`, goes on from a stored step. `input` has passed `redact`. */
  | { readonly type: 'run.start'; readonly input: string; readonly thread?: string; readonly resumed?: true }
  /** The chart has entered a state. `cause` is the type of the chart's event that led there. */
  | { readonly type: 'state'; readonly state: Phase; readonly cause: string }
  /** A turn's prompt has been built. `sections` has the characters in each part, and `tokens` is an estimate. */
  | { readonly type: 'prompt'; readonly sections: Sections; readonly tokens: number; readonly provider?: string }
  /** A stream of text has begun. */
  | ({
      readonly type: 'stream.start';
      /** The stream's media type, such as `text/markdown`. */
      readonly contentType?: string;
      /** The stream becomes a `reasoning` part of the run's message. */
      readonly isReasoning?: true;
      /** Set on an answer that a child streams as its parent's own. It names that child and its turn. */
      readonly from?: { readonly runId: string; readonly iteration: number };
    } & StreamRef)
  /** More text has arrived. Append it to the stream's text so far. */
  | ({ readonly type: 'stream.delta'; readonly text: string } & StreamRef)
  /** A stream has no more text. It may still be discarded. */
  | ({ readonly type: 'stream.end' } & StreamRef)
  /**
   * A stream's text is taken back, as when its reply is rejected, so remove it from the screen. With `staysInMessage`,
   * the text isn't the answer but the thread's message keeps it, because a call or a cancel followed it.
   */
  | ({ readonly type: 'stream.discard'; readonly staysInMessage?: true } & StreamRef)
  /**
   * The model has chosen an action, and the call has passed `verify`. `params` is empty if it holds an answer or a
   * question that has guards to pass.
   */
  | {
      readonly type: 'action';
      readonly name: string;
      readonly params: Json;
      readonly thought?: string;
      readonly callId: string;
    }
  /** A handler threw, timed out, or was cut off by a crash. With `isUnknown`, it may have taken effect. */
  | {
      readonly type: 'action.failed';
      readonly name: string;
      readonly error: Failure;
      readonly callId?: string;
      readonly isUnknown?: true;
    }
  /**
   * Lists the states and transitions of the loop's flow, for drawing it. A tree of runs emits this once for each flow.
   */
  | { readonly type: 'flow.outline'; readonly states: FlowOutline }
  /** The loop's flow has taken an `event`, and has moved `from` one state to `value`. */
  | ({ readonly type: 'flow' } & FlowMove)
  /** The flow has refused a call of the action `name`, in the state `value`. `reason` is what the model is told. */
  | {
      readonly type: 'flow.refused';
      readonly name: string;
      readonly params?: Json;
      readonly value: Json;
      readonly reason: string;
    }
  /** The handler of a `parallel` call has begun. */
  | { readonly type: 'call.start'; readonly name: string; readonly callId: string }
  /** The handler of a `parallel` call has ended. Its `op` event comes later, in the order of the calls. */
  | { readonly type: 'call.end'; readonly name: string; readonly callId: string; readonly error?: Failure }
  /** An op has been applied. `op` is its type, such as `op.Continue`. */
  | {
      readonly type: 'op';
      readonly op: OpEvent['type'];
      /** The id of the call that the op follows from. */
      readonly callId?: string;
      /** The vars that the op has set. */
      readonly vars?: JsonObject;
      /** The names of the vars that the op has removed. */
      readonly unset?: readonly string[];
      readonly send?: readonly FlowEvent[];
      readonly feedback?: Json;
      readonly note?: string;
      readonly error?: Failure;
    }
  /**
   * A request has failed or its reply was rejected, and the next attempt follows after `delayMs`. `forge` names the
   * forge call, unless this is a turn.
   */
  | {
      readonly type: 'retry';
      readonly attempt: number;
      readonly kind: Fault['kind'];
      readonly reason: string;
      readonly delayMs: number;
      readonly forge?: string;
    }
  /** An op has added an entry to the timeline. */
  | { readonly type: 'timeline'; readonly name: string; readonly data: Json }
  /** A line of progress. In a fork, `recordedCall` is the id of the call that has just got its recorded result. */
  | { readonly type: 'status'; readonly text: string; readonly recordedCall?: string }
  /**
   * A turn's request holds more than its stored prompt, such as a thread's earlier messages. The visualizer uses these
   * fields to rebuild the exact request, and checks the result against `hash`.
   */
  | {
      readonly type: 'request';
      readonly hash: string;
      readonly changes?: Json;
      readonly deeds?: number;
      readonly deedTokens?: number;
    }
  /** Something went wrong that didn't stop the run. */
  | { readonly type: 'warning'; readonly message: string }
  /** The user has added a message to the run. `text` has passed `redact`. */
  | { readonly type: 'steer'; readonly text: string }
  /** The run has made a file. `path` is set if the runtime saved it. */
  | {
      readonly type: 'artifact';
      readonly name: string;
      readonly content: string;
      readonly contentType?: string;
      readonly path?: string;
    }
  /** The run has cited a source, for the stream with that `streamId`. */
  | {
      readonly type: 'reference';
      readonly title: string;
      readonly content: string;
      readonly url?: string;
      readonly streamId?: string;
    }
  /**
   * The history was shortened: its first `turns` turns were summarised. With `cleared`, their large results were
   * cleared instead, and `summary` is empty.
   */
  | ({
      readonly type: 'compaction';
      readonly turns: number;
      readonly summary: string;
      readonly cleared?: true;
    } & Skippable)
  | GuardReport
  /**
   * A guard has given its verdict. The built-in guards emit events of their own instead. In a child, an ancestor's
   * guard is named as `loop/guard`.
   */
  | ({
      readonly type: 'guard';
      readonly name: string;
      readonly point: GuardPoint;
      readonly verdict: 'pass' | 'continue' | 'exit' | 'fail';
      /** The op's feedback, or the message of its error. Browsers are never sent this. */
      readonly reason?: string;
    } & Skippable)
  /** A child has started. The event has its parent's `runId`. */
  | {
      readonly type: 'child.start';
      readonly childId: string;
      readonly childLoop: string;
      readonly input: string;
      readonly handoff?: true;
    }
  /** A child has ended. The event has its parent's `runId`. */
  | {
      readonly type: 'child.end';
      readonly childId: string;
      readonly childLoop: string;
      readonly status: Status;
      readonly reason: Reason;
    }
  /** The run has begun to wait. Answer it by passing its `waitId` to `run.respond`. */
  | ({ readonly type: 'wait' } & Wait)
  /** A wait is over, and `how` says why. */
  | {
      readonly type: 'wait.end';
      readonly waitId: string;
      readonly kind: Wait['kind'];
      readonly how: 'answered' | 'approved' | 'denied' | 'timeout' | 'cancelled';
    }
  /** A request to a model has ended, after `ms` milliseconds. `forge` names the forge call, unless this was a turn. */
  | {
      readonly type: 'model.call';
      readonly model: string;
      readonly provider?: string;
      readonly forge?: string;
      readonly ms: number;
      readonly firstTokenMs?: number;
      readonly usage?: Usage;
      readonly finish?: 'stop' | 'length';
      readonly response?: ResponseFacts;
      readonly server?: ServerAddress;
      readonly error?: Failure;
    }
  /** Holds the whole prompt and reply of one attempt of a forge call. `problem` is set if the attempt failed. */
  | {
      readonly type: 'forge';
      readonly name: string;
      readonly messages: readonly Message[];
      readonly reply: string;
      readonly problem?: string;
    }
  /** Gives the tokens and the cost of one request to a model. */
  | ({ readonly type: 'usage'; readonly model: string; readonly forge?: string } & Usage)
  /** Gives a run's result. It comes after all the run's streams have ended. */
  | ({ readonly type: 'result' } & RunResult)
  /** A run has ended. This is its last event. */
  | ({ readonly type: 'run.end' } & Pick<Outcome, 'status' | 'reason'>);

/** The fields that every event has. */
export interface Envelope {
  /** Numbers the events in order, through the whole tree of runs. */
  readonly seq: number;
  /** When the event happened, in milliseconds since 1970. */
  readonly at: number;
  /** The id of the run that emitted the event, which may be a child. */
  readonly runId: string;
  /** The name of that run's loop. */
  readonly loop: string;
  /** The number of that run's current turn, or 0 before its first. */
  readonly iteration: number;
  /** How far below the root that run is: 0 for the root, and 1 for its children. */
  readonly depth: number;
  /** The id of that run's parent, if it is a child. */
  readonly parentId?: string;
}

/**
 * Something that has happened in a run, as plain JSON. Test its `type` to get at the other fields. Events hold vars,
 * params and results, so don't pass them all to a browser.
 */
export type RunEvent = EventBody & Envelope;

/** The event of one type, as in `RunEventOf<'wait'>`. */
export type RunEventOf<Type extends RunEvent['type']> = Extract<RunEvent, { type: Type }>;

export type Emit = (event: EventBody) => void;
