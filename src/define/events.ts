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

export const THOUGHT_NODE = 're-act-loop-thought';
export const ANSWER_NODE = 're-act-loop-answer-payload';

export type StreamRef = { readonly streamId: string; readonly nodeId: string };

/** Set on a guard's event when it or its judge failed, and the run went on without a verdict. */
type Skippable = { readonly skipped?: true; readonly error?: Failure };

export type Perception = {
  readonly topics: readonly string[];
  readonly keywords: readonly string[];
  readonly summary: string;
  readonly confidence: number;
};

/** The events that guards emit themselves: a user's, and each built-in one's. */
export type GuardReport =
  | { readonly type: `guard.${string}`; readonly data?: Json }
  | ({
      readonly type: 'spin';
      /** `repeat` and `cycle` are proven; `judged` is a model's opinion. */
      readonly kind: 'repeat' | 'cycle' | 'judged';
      readonly spinning: boolean;
      readonly warnings: number;
      readonly reason?: string;
      readonly stopped?: true;
    } & Skippable)
  | ({
      readonly type: 'verification';
      readonly onExit: boolean;
      readonly met?: boolean;
      readonly reason?: string;
      readonly nextSteps?: string;
    } & Skippable)
  | ({ readonly type: 'reflection'; readonly level: ReflectionLevel; readonly advice?: string } & Skippable)
  | ({ readonly type: 'perception'; readonly changed: boolean } & Partial<Perception> & Skippable);

export type EventBody =
  | { readonly type: 'run.start'; readonly input: string; readonly thread?: string; readonly resumed?: true }
  /** `cause` is the type of the chart's event that led here. */
  | { readonly type: 'state'; readonly state: Phase; readonly cause: string }
  | { readonly type: 'prompt'; readonly sections: Sections; readonly tokens: number; readonly provider?: string }
  | ({
      readonly type: 'stream.start';
      readonly contentType?: string;
      /** The stream becomes a `reasoning` part of the run's message. */
      readonly isReasoning?: true;
      /** On an answer that a child streams as its parent's: that child's id and its turn. */
      readonly from?: { readonly runId: string; readonly iteration: number };
    } & StreamRef)
  | ({ readonly type: 'stream.delta'; readonly text: string } & StreamRef)
  | ({ readonly type: 'stream.end' } & StreamRef)
  /** With `staysInMessage`, the text isn't the answer but wasn't wrong either: a call or a Stop has followed it. */
  | ({ readonly type: 'stream.discard'; readonly staysInMessage?: true } & StreamRef)
  | {
      readonly type: 'action';
      readonly name: string;
      readonly params: Json;
      readonly thought?: string;
      readonly callId: string;
    }
  /** The handler threw, timed out, or was cut off by a crash. With `isUnknown`, it may have taken effect. */
  | {
      readonly type: 'action.failed';
      readonly name: string;
      readonly error: Failure;
      readonly callId?: string;
      readonly isUnknown?: true;
    }
  /** The states and transitions of the loop's flow, for drawing it. A tree of runs has this once for each such loop. */
  | { readonly type: 'flow.outline'; readonly states: FlowOutline }
  /** The loop's flow has taken an event. */
  | ({ readonly type: 'flow' } & FlowMove)
  /** The flow has refused a call of the action `name`, in the state `value`. `reason` is what the model is told. */
  | {
      readonly type: 'flow.refused';
      readonly name: string;
      readonly params?: Json;
      readonly value: Json;
      readonly reason: string;
    }
  /** The handler of a call that runs beside others has begun, or ended. Its op comes later, in the order of the calls. */
  | { readonly type: 'call.start'; readonly name: string; readonly callId: string }
  | { readonly type: 'call.end'; readonly name: string; readonly callId: string; readonly error?: Failure }
  | {
      readonly type: 'op';
      readonly op: OpEvent['type'];
      /** The call that it follows from. */
      readonly callId?: string;
      /** The patch. */
      readonly vars?: JsonObject;
      readonly unset?: readonly string[];
      readonly send?: readonly FlowEvent[];
      readonly feedback?: Json;
      readonly note?: string;
      readonly error?: Failure;
    }
  | {
      readonly type: 'retry';
      readonly attempt: number;
      readonly kind: Fault['kind'];
      readonly reason: string;
      readonly delayMs: number;
      readonly forge?: string;
    }
  | { readonly type: 'timeline'; readonly name: string; readonly data: Json }
  /** In a fork, `recordedCall` is the id of the call that has just got its recorded result. */
  | { readonly type: 'status'; readonly text: string; readonly recordedCall?: string }
  /** A turn's request has more than its stored prompt, as in a thread. The visualizer writes it again with these facts. */
  | {
      readonly type: 'request';
      readonly hash: string;
      readonly changes?: Json;
      readonly deeds?: number;
      readonly deedTokens?: number;
    }
  | { readonly type: 'warning'; readonly message: string }
  | { readonly type: 'steer'; readonly text: string }
  | {
      readonly type: 'artifact';
      readonly name: string;
      readonly content: string;
      readonly contentType?: string;
      readonly path?: string;
    }
  | {
      readonly type: 'reference';
      readonly title: string;
      readonly content: string;
      readonly url?: string;
      readonly streamId?: string;
    }
  /** The first `turns` turns were summarised or, with `cleared`, had their large results cleared; `summary` is then empty. */
  | ({
      readonly type: 'compaction';
      readonly turns: number;
      readonly summary: string;
      readonly cleared?: true;
    } & Skippable)
  | GuardReport
  /** A guard's verdict, unless it is a built-in one, which has its own event. */
  | ({
      readonly type: 'guard';
      readonly name: string;
      readonly point: GuardPoint;
      readonly verdict: 'pass' | 'continue' | 'exit' | 'fail';
      /** The op's feedback, or its error's message. */
      readonly reason?: string;
    } & Skippable)
  | {
      readonly type: 'child.start';
      readonly childId: string;
      readonly childLoop: string;
      readonly input: string;
      readonly handoff?: true;
    }
  | {
      readonly type: 'child.end';
      readonly childId: string;
      readonly childLoop: string;
      readonly status: Status;
      readonly reason: Reason;
    }
  | ({ readonly type: 'wait' } & Wait)
  | {
      readonly type: 'wait.end';
      readonly waitId: string;
      readonly kind: Wait['kind'];
      readonly how: 'answered' | 'approved' | 'denied' | 'timeout' | 'cancelled';
    }
  /** A request to a model has ended. `forge` names a forge call; without it, this was a turn. */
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
  /** One attempt of a forge call, in full. */
  | {
      readonly type: 'forge';
      readonly name: string;
      readonly messages: readonly Message[];
      readonly reply: string;
      readonly problem?: string;
    }
  /** One call's tokens. */
  | ({ readonly type: 'usage'; readonly model: string; readonly forge?: string } & Usage)
  | ({ readonly type: 'result' } & RunResult)
  | ({ readonly type: 'run.end' } & Pick<Outcome, 'status' | 'reason'>);

export interface Envelope {
  /** Counts up through the whole tree of runs. */
  readonly seq: number;
  /** Milliseconds since 1970. */
  readonly at: number;
  readonly runId: string;
  readonly loop: string;
  readonly iteration: number;
  /** 0 for the root, 1 for its children. */
  readonly depth: number;
  readonly parentId?: string;
}

export type RunEvent = EventBody & Envelope;

export type RunEventOf<Type extends RunEvent['type']> = Extract<RunEvent, { type: Type }>;

export type Emit = (event: EventBody) => void;
