import type { Fault } from '../attempts.js';
import type { Perception, ReflectionLevel } from '../guards/state.js';
import type { Note, Turn } from '../history.js';
import type { Json, JsonObject } from '../json.js';
import type { Ending, Failure, Outcome, RunResult } from '../outcome.js';
import type { ModelReply, Prompt } from '../prompt.js';
import type { Background, LoopContext, Meter, RunStart, Wait, Window } from './context.js';

/** The states that do work. Stored runs hold these names, so they stay even if a state is renamed. */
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
  'delegating',
  'join',
  'waiting',
  'postIteration',
  'limits',
  'spin',
  'reflection',
  'verification',
  'perception',
  'stopping',
  'finalize',
] as const;

export type Stage = (typeof STAGES)[number];

export type Phase = Stage | Outcome['status'];

/** What any op may change. */
export type Changes = {
  /** A key set to `undefined` can't travel as JSON, so it is listed in `unset`. */
  readonly vars?: JsonObject;
  readonly unset?: readonly string[];
  readonly timeline?: readonly { readonly name: string; readonly data: Json }[];
  readonly feedback?: Json;
  readonly only?: readonly string[];
  readonly without?: readonly string[];
  readonly load?: readonly string[];
  readonly reflect?: ReflectionLevel;
  readonly verify?: boolean;
};

/** An op as the chart gets it: checked, and all JSON. */
export type OpEvent = Changes &
  (
    | { readonly type: 'op.Continue' }
    | ({ readonly type: 'op.Exit' } & Ending)
    | ({ readonly type: 'op.Fail'; readonly error: Failure } & Ending)
    | { readonly type: 'op.Spawn'; readonly children: readonly RunStart[] }
    | { readonly type: 'op.Wait'; readonly wait: Wait }
  );

export type ActionEvent = {
  readonly type: `action.${string}`;
  /** With a reply's first call: the turn, to add to the history. */
  readonly turn?: Turn;
  readonly action: NonNullable<LoopContext['action']>;
  readonly approval?: Wait;
};

type TurnEvent =
  | { readonly type: 'prompt.ready'; readonly prompt: Prompt; readonly opening: LoopContext['opening'] }
  | { readonly type: 'prompt.overflowed'; readonly opening: LoopContext['opening'] }
  | { readonly type: 'prompt.failed'; readonly fault: Fault; readonly models: number }
  | { readonly type: 'history.compacted'; readonly turns: number; readonly summary: Note }
  | { readonly type: 'llm.replied'; readonly reply: ModelReply; readonly window: Window }
  | { readonly type: 'llm.failed'; readonly fault: Fault; readonly models: number; readonly reply: ModelReply }
  | { readonly type: 'reply.rejected'; readonly fault: Fault; readonly models: number }
  | { readonly type: 'retry.due' }
  | ActionEvent
  | { readonly type: 'call.rejected'; readonly feedback: string }
  | { readonly type: 'approval.granted' }
  | { readonly type: 'approval.denied'; readonly feedback: string }
  | { readonly type: 'handler.failed'; readonly feedback: string; readonly error: Failure }
  | { readonly type: 'iteration.done' };

type GuardEvent =
  | { readonly type: 'limit.reached' }
  | { readonly type: 'spin.warned'; readonly advice: string }
  | { readonly type: 'spin.cleared' }
  | { readonly type: 'spin.confirmed'; readonly error: Failure }
  | { readonly type: 'reflection.done'; readonly advice?: string }
  | { readonly type: 'verification.done'; readonly advice?: string; readonly missed?: boolean }
  | { readonly type: 'perception.done'; readonly perception?: Perception; readonly changed: boolean };

type LifeEvent =
  | { readonly type: 'run.started'; readonly options: JsonObject; readonly background: Background }
  | { readonly type: 'run.restored'; readonly phase: Phase }
  | { readonly type: 'init.done' }
  | { readonly type: 'children.ready'; readonly seeds: readonly RunStart[] }
  | { readonly type: 'child.ended'; readonly result: RunResult }
  | { readonly type: 'children.none' }
  | { readonly type: 'children.stopped' }
  | { readonly type: 'stage.crashed'; readonly error: Failure }
  | { readonly type: 'budget.expired' }
  | { readonly type: 'cancel' }
  | { readonly type: 'steer'; readonly text: string }
  | ({ readonly type: 'finalize.done'; readonly outcome: Outcome } & Changes);

/** Events carry the meter along, which saves a transition for every model call. */
export type LoopEvent = (OpEvent | TurnEvent | GuardEvent | LifeEvent) & { readonly meter?: Meter };

export type EventOf<Type extends LoopEvent['type']> = Extract<LoopEvent, { type: Type }>;

/** What an event changes in the context. */
export type Update = Partial<LoopContext>;

export function isOp(event: LoopEvent): event is OpEvent {
  return event.type.startsWith('op.');
}

export function isAction(event: LoopEvent): event is ActionEvent {
  return event.type.startsWith('action.');
}
