// A flow is the user's own statechart, which decides what the model may do. This file has the JSON forms of its state.
// Only a worker has the machine, so each stage moves the flow itself and reports the result, which the session keeps.
import type { Json, JsonObject } from './json.js';

export const USER_MESSAGE = 'user.message';

/** An event for a flow: its `type`, and any other fields. It has to be plain JSON. */
export type FlowEvent = { readonly type: string } & JsonObject;

/** Where a loop's flow stands. */
export type FlowState<Value = Json, Context = JsonObject> = {
  /** XState's state value, such as `'known'` or `{ known: 'confirming' }`. */
  readonly value: Value;
  /** The machine's context, as JSON. */
  readonly context: Context;
};

/** Adds a `flow` field to a type. The field is optional unless the loop is known to have a flow. */
export type WithFlow<Flow> = [Flow] extends [object]
  ? {
      /** Where the loop's flow stands. */
      readonly flow: Flow;
    }
  : {
      /** Where the loop's flow stands. It is missing if the loop has none. */
      readonly flow?: Flow;
    };

export type FlowSnapshot = FlowState & {
  /** For each history state, the ids of the states that it remembers. */
  readonly history?: Readonly<Record<string, readonly string[]>>;
  /**
   * Set if today's machine lacks this state. The flow then takes no event, and every action that it names is closed.
   */
  readonly isLost?: true;
};

/** One loop's flow, as a tree of runs or a thread keeps it. */
export type KeptFlow = {
  readonly loop: string;
  /** Counts the flow's changes, which tells the later of two copies from the earlier. */
  readonly version: number;
  readonly snapshot: FlowSnapshot;
  /** In a thread, the flow has taken all the events before this position. */
  readonly read?: number;
  /**
   * The call that the flow has admitted, and whose handler hasn't returned yet. It is stored before the handler starts.
   * If the handler is cut off, its outcome is unknown, so the next stage that finds this moves the flow to `snapshot`.
   */
  readonly open?: { readonly call: string; readonly type: string; readonly snapshot: FlowSnapshot };
};

/** An event that is queued in a tree of runs, until a stage gives it to a flow. */
export type PostedEvent = {
  readonly event: FlowEvent;
  /** The loop whose flow the event is for. The user's words have no loop, since every flow in the tree gets them. */
  readonly loop?: string;
  /**
   * For the user's words, this is 0 for the message, or else the number of the steer. An answer to a wait has no
   * number.
   */
  readonly number?: number;
  /** Set if it came with the response to this wait. */
  readonly waitId?: string;
  /** Set if the event reports the end of the open call. If that call failed, the flow doesn't take the event. */
  readonly closes?: { readonly call: string; readonly hasFailed: boolean };
};

export type QueuedEvent = PostedEvent & { readonly id: string; readonly takenBy: readonly string[] };

/**
 * The flows and queued events that the runs of one tree share. Each step stores a copy, and the highest version counts.
 */
export type TreeFlows = {
  readonly version: number;
  /** Each loop's flow. `isOwn` marks a version that this tree has made, and so has to add to its thread. */
  readonly kept: readonly (KeptFlow & { readonly isOwn?: true })[];
  readonly posts: readonly QueuedEvent[];
};

/**
 * What a stage is given if it may move its run's flow: the flow as it is kept, and the events that are queued for it.
 */
export type FlowTask = { readonly kept?: KeptFlow; readonly posts: readonly PostedEvent[] };

/** `event` is the type of the event that was taken, and `from` is the state's value before it. */
export type FlowMove = FlowState & { readonly event: string; readonly from: Json };

/**
 * What a flow took in before a stage began its work, which a replay needs. `isDisturbed` means that the flow also moved
 * during the work, so that the stage can't be replayed.
 */
export type FlowLead = {
  readonly base?: FlowSnapshot;
  readonly events?: readonly FlowEvent[];
  readonly isDisturbed?: true;
};

/** What a stage reports of how it has moved its run's flow. */
export type FlowReport = {
  readonly snapshot: FlowSnapshot;
  readonly lead?: FlowLead;
  readonly moves?: readonly FlowMove[];
  /** The flow to keep, with `isOwn` if the stage has changed it. */
  readonly kept?: TreeFlows['kept'][number];
  /**
   * The events that the stage's own work gave rise to. If the flow has moved meanwhile, the session queues them again.
   */
  readonly own?: readonly PostedEvent[];
};

export function toFlowState({ value, context }: FlowSnapshot): FlowState {
  return { value, context };
}
