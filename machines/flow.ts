// A flow is the user's own statechart, which decides what the model may do. These are its forms as JSON.
// Only a worker has the machine, so stages move a flow, and the session keeps what they report.
import type { Json, JsonObject } from './json.js';

export const USER_MESSAGE = 'user.message';

/** An event for a flow. It has to be plain JSON. */
export type FlowEvent = { readonly type: string } & JsonObject;

/** Where a flow stands: XState's state value, and the machine's context. */
export type FlowState<Value = Json, Context = JsonObject> = { readonly value: Value; readonly context: Context };

/** `flow` is optional unless the loop is known to have one. */
export type WithFlow<Flow> = [Flow] extends [object]
  ? {
      /** Where the loop's flow stands. */
      readonly flow: Flow;
    }
  : {
      /** Where the loop's flow stands. Unset if it has none. */
      readonly flow?: Flow;
    };

export type FlowSnapshot = FlowState & {
  /** For each history state, the ids of the states that it remembers. */
  readonly history?: Readonly<Record<string, readonly string[]>>;
  /** Today's machine lacks this state. The flow then takes no event, and every action that it names is closed. */
  readonly isLost?: true;
};

/** One loop's flow, as a tree of runs or a thread keeps it. */
export type KeptFlow = {
  readonly loop: string;
  /** Counts the flow's changes, so that the later of two copies can be told. */
  readonly version: number;
  readonly snapshot: FlowSnapshot;
  /** In a thread, the flow has taken the events that stand before this position. */
  readonly read?: number;
  /**
   * The call that has passed the gate, and whose handler hasn't returned. It is stored before that handler starts. If the
   * handler is cut off, its outcome is unknown, and whoever finds this moves the flow to `snapshot`.
   */
  readonly open?: { readonly call: string; readonly type: string; readonly snapshot: FlowSnapshot };
};

/** An event that waits in a tree of runs, until a stage of a run with a flow takes it. */
export type PostedEvent = {
  readonly event: FlowEvent;
  /** The loop whose flow it is for. The user's words have none, since every flow of the tree gets them. */
  readonly loop?: string;
  /** For the user's words: 0 for the message, or else the number of the steer. An answer has none. */
  readonly number?: number;
  /** Set if it came with the response to this wait. */
  readonly waitId?: string;
  /** Set if this is the end of an open call. The flow doesn't take the event of one that has failed. */
  readonly closes?: { readonly call: string; readonly hasFailed: boolean };
};

export type Post = PostedEvent & { readonly id: string; readonly takenBy: readonly string[] };

/** What the runs of one tree share. Each step stores it, and the copy with the highest version counts. */
export type TreeFlows = {
  readonly version: number;
  /** `isOwn` marks a version that this tree has made, and so has to add to its thread. */
  readonly kept: readonly (KeptFlow & { readonly isOwn?: true })[];
  readonly posts: readonly Post[];
};

/** What a stage is given if it may move its run's flow. */
export type FlowTask = { readonly kept?: KeptFlow; readonly posts: readonly PostedEvent[] };

/** `event` is the type of the event that was taken, and `from` is the state's value before it. */
export type FlowMove = FlowState & { readonly event: string; readonly from: Json };

/** What a flow took in before a stage's work, which a replay needs. `isDisturbed` means that it can't be told. */
export type FlowLead = {
  readonly base?: FlowSnapshot;
  readonly events?: readonly FlowEvent[];
  readonly isDisturbed?: true;
};

/** What a stage has made of its run's flow. */
export type FlowReport = {
  readonly snapshot: FlowSnapshot;
  readonly lead?: FlowLead;
  readonly moves?: readonly FlowMove[];
  /** The flow to keep, with `isOwn` if the stage has changed it. */
  readonly kept?: TreeFlows['kept'][number];
  /** The events that came of the stage's own work, in case the flow has moved meanwhile and has to take them again. */
  readonly own?: readonly PostedEvent[];
};

export function toFlowState({ value, context }: FlowSnapshot): FlowState {
  return { value, context };
}
