// A thread is a list of entries that only grows. Runs add to it as they go, and each refers to a range of it as its
// earlier conversation.

import type { FlowEvent, KeptFlow } from './flow.js';
import type { Echo, Note, Preamble } from './history.js';
import type { JsonObject } from './json.js';
import type { RunResult, Source } from './outcome.js';
import type { Replied, Wait } from './wait.js';

export type AttachmentRecord = {
  readonly name: string;
  readonly ref?: string;
  readonly mediaType?: string;
  readonly sha256: string;
};

/** An earlier message of the conversation, with its answer. */
export type Exchange = {
  /** What the user said, after `redact`. Any steers follow on lines of their own. */
  readonly input: string;
  /** What the run answered, or a note in brackets if it gave no answer. */
  readonly answer: string;
};

/** A wait, and the run of a tree that it belongs to. */
export type RunWait = Wait & {
  /** The id of the run that waits, which may be a child. */
  readonly runId: string;
  /** The name of that run's loop. */
  readonly loop: string;
};

/** The type of `ctx.previous`: a loop's last result in a thread, or where its run stood when it began to wait. */
export type Previous<Vars = JsonObject> = Omit<RunResult<Vars>, 'status' | 'reason'> & {
  /** How the run ended, or `waiting` if it hasn't. */
  readonly status: RunResult['status'] | 'waiting';
  /** Why the run ended, or `waiting` if it hasn't. */
  readonly reason: RunResult['reason'] | 'waiting';
  /** What the user had read of the answer when they stopped the run. */
  readonly shown?: string;
};

/**
 * How a call stands. `waiting` is for an approval or a page. A call that was cut off stays `started`. `denied` means
 * that a person refused it, and `skipped` that it didn't run for another reason.
 */
export type CallStatus = 'waiting' | 'started' | 'done' | 'failed' | 'denied' | 'skipped';

export type CallRecord = {
  /** The call's place among those of its turn. */
  readonly index: number;
  readonly id: string;
  readonly action: string;
  readonly status: CallStatus;
  /**
   * The params that the model wrote. They are left out for the call that gave the answer, since a guard may yet
   * withhold that.
   */
  readonly args?: JsonObject;
  readonly editedArgs?: JsonObject;
  /** Set if the call's params hold the answer. A message then shows that text in place of the call. */
  readonly answers?: true;
};

/** The state that a summary entry carries over from the entries that it replaces. */
export type Carried = {
  readonly previous: readonly Previous[];
  /** Where each run that hasn't ended stood when it began to wait. */
  readonly paused: readonly Previous[];
  readonly waits: readonly RunWait[];
  readonly attachments: readonly AttachmentRecord[];
  readonly refused?: readonly string[];
  /** The names of the latest files that came with those messages. */
  readonly fileNames?: readonly string[];
};

export type EntryBody =
  /** The user has sent a message, or has steered a run. */
  | {
      readonly kind: 'message';
      /** The run's id, unless the message steered the run. */
      readonly id: string;
      readonly text: string;
      readonly attachments?: readonly AttachmentRecord[];
      /**
       * Set if the message has input guards to pass. No later prompt has it until a `verdict` entry says that it
       * passed.
       */
      readonly isUnchecked?: true;
    }
  /** The input guards' verdict on the run's message, which is number 0, or on one of its steers, which count from 1. */
  | { readonly kind: 'verdict'; readonly number: number; readonly passed: boolean }
  /**
   * Holds what a `redact` has removed from the run's text, so that later runs mask it too. No view or export has this
   * entry.
   */
  | { readonly kind: 'secrets'; readonly values: readonly string[] }
  /**
   * An edit takes back all that these runs have added, or will add, from the position `from` on. `all` is set if that
   * is the thread's first message.
   */
  | { readonly kind: 'withdrawal'; readonly from: number; readonly runs: readonly string[]; readonly all?: true }
  /**
   * Holds what is new in one turn of the run `by`. Turn 0 is what the run starts from, and gets a `nonce` once `init`
   * has applied.
   */
  | {
      readonly kind: 'turn';
      readonly by: string;
      readonly loop: string;
      readonly iteration: number;
      readonly nonce?: string;
      readonly query?: string;
      readonly thought?: string;
      /**
       * Says how a message shows `thought`, if it does. `text` is set if the remark is shown in other words than the
       * model's.
       */
      readonly thoughtAs?: { readonly type: 'text' | 'reasoning'; readonly text?: string };
      readonly reasoning?: string;
      readonly sources?: readonly Source[];
      /** Set if a message shows this entry's reasoning and sources after the text that was streaming, not before it. */
      readonly followsText?: true;
      readonly echo?: Echo;
      readonly preamble?: Preamble;
      /** The files and reasoning that a model's server refused, each as the model's name and a hash. */
      readonly refused?: readonly string[];
      readonly calls?: readonly CallRecord[];
      readonly notes?: readonly Note[];
    }
  /** A run of the tree has begun to wait. */
  | { readonly kind: 'wait'; readonly wait: RunWait }
  /** A wait is over. The entry has the reply, if there was one. */
  | ({ readonly kind: 'wait.end'; readonly waitId: string } & Replied)
  /**
   * A run has ended, or has begun to wait. `reasoning` is the reasoning that had streamed when the run was cancelled.
   */
  | { readonly kind: 'result'; readonly result: Previous; readonly reasoning?: string }
  /** The thread has been renamed. */
  | { readonly kind: 'title'; readonly title: string }
  /** A loop's flow has moved to this state. Only the run whose turn it is in the thread adds these. */
  | ({ readonly kind: 'flow'; readonly event?: undefined } & KeptFlow)
  /** An event for a loop's flow, which the next stage of that loop in this thread takes. Anyone may add these. */
  | { readonly kind: 'flow'; readonly loop: string; readonly event: FlowEvent }
  /** Summarises the entries before the position `upTo`, which later prompts then leave out. */
  | ({ readonly kind: 'summary'; readonly upTo: number; readonly text: string } & Carried);

/** The `runId` of an entry that belongs to the thread itself, and so outlasts every run. */
export const NO_RUN = '';

/** An entry that is about to be added to a thread. A store keeps it as it is, and gives it a position. */
export type NewEntry = EntryBody & {
  /**
   * The id of the root run that added the entry, which is erased with that run. It is empty if the entry belongs to
   * the thread itself.
   */
  readonly runId: string;
  /** When the entry was made, in milliseconds since 1970. */
  readonly at: number;
};

/**
 * One stored record of a thread, such as a message, a turn or a result. To show a thread, use `runtime.threads.read`.
 */
export type ThreadEntry = NewEntry & {
  /** The entry's place in the thread. Positions count from 0, and none is given twice in one thread. */
  readonly position: number;
};

export type EntryOf<Kind extends EntryBody['kind']> = Extract<ThreadEntry, { kind: Kind }>;

/** A range of positions in a thread. */
export type Span = {
  /** The first position in the range. */
  readonly from: number;
  /** The position just after the range. */
  readonly to: number;
};
