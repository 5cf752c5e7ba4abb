// A conversation is a list of entries that only grows. Runs add to it as they go, and refer to a range of it.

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

export type Exchange = { readonly input: string; readonly answer: string };

/** A wait, and the run of a tree that it belongs to. */
export type RunWait = Wait & { readonly runId: string; readonly loop: string };

/** A loop's result, or where it stood when it began to wait. */
export type Previous<Vars = JsonObject> = Omit<RunResult<Vars>, 'status' | 'reason'> & {
  readonly status: RunResult['status'] | 'waiting';
  readonly reason: RunResult['reason'] | 'waiting';
  /** What the user had read of the answer when they stopped the run. */
  readonly shown?: string;
};

/** `waiting` is for an approval. `started` lasts if the call was cut off. `denied` and `skipped` mean that it never ran. */
export type CallStatus = 'waiting' | 'started' | 'done' | 'failed' | 'denied' | 'skipped';

export type CallRecord = {
  /** Its place among the turn's calls. */
  readonly index: number;
  readonly id: string;
  readonly action: string;
  readonly status: CallStatus;
  /** Never set for the call that gave the answer, since a guard may yet withhold that. */
  readonly args?: JsonObject;
  readonly editedArgs?: JsonObject;
  /** Its params hold the answer, so a message shows that text in place of the call. */
  readonly answers?: true;
};

/** What a summary hands on from the entries that it stands for. */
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
  | {
      readonly kind: 'message';
      /** The run's id, unless the message steered the run. */
      readonly id: string;
      readonly text: string;
      readonly attachments?: readonly AttachmentRecord[];
      /** It has input guards to pass, so no later prompt has it until a `verdict` says that it did. */
      readonly isUnchecked?: true;
    }
  /** What the input guards made of the run's message, which is number 0, or of one of its steers, which count from 1. */
  | { readonly kind: 'verdict'; readonly number: number; readonly passed: boolean }
  /** What a `redact` has taken from the run's words, so that later runs mask it too. It is in no view and no export. */
  | { readonly kind: 'secrets'; readonly values: readonly string[] }
  /** Takes back what these runs have added, and will add, from the position `from` on. `all` if that is the start. */
  | { readonly kind: 'withdrawal'; readonly from: number; readonly runs: readonly string[]; readonly all?: true }
  /** What is new in one turn of one run of the tree. Turn 0 is what it starts from, and gets a `nonce` once `init` has applied. */
  | {
      readonly kind: 'turn';
      readonly by: string;
      readonly loop: string;
      readonly iteration: number;
      readonly nonce?: string;
      readonly query?: string;
      readonly thought?: string;
      /** How a message shows `thought`, if it does. `text` stands in for a remark that isn't shown as it was written. */
      readonly thoughtAs?: { readonly type: 'text' | 'reasoning'; readonly text?: string };
      readonly reasoning?: string;
      readonly sources?: readonly Source[];
      /** A message shows this entry's reasoning and sources after the text that was streaming. */
      readonly followsText?: true;
      readonly echo?: Echo;
      readonly preamble?: Preamble;
      /** The files and reasoning that a model's server refused, each as the model's name and a hash. */
      readonly refused?: readonly string[];
      readonly calls?: readonly CallRecord[];
      readonly notes?: readonly Note[];
    }
  | { readonly kind: 'wait'; readonly wait: RunWait }
  | ({ readonly kind: 'wait.end'; readonly waitId: string } & Replied)
  /** `reasoning` is what had streamed of it when the run was stopped. */
  | { readonly kind: 'result'; readonly result: Previous; readonly reasoning?: string }
  | { readonly kind: 'title'; readonly title: string }
  /** Where a loop's flow has moved to. Only the run that has the thread adds these. */
  | ({ readonly kind: 'flow'; readonly event?: undefined } & KeptFlow)
  /** An event for a loop's flow, which the next stage of that loop in this thread takes. Anyone may add these. */
  | { readonly kind: 'flow'; readonly loop: string; readonly event: FlowEvent }
  /** Stands for the entries before the position `upTo`. */
  | ({ readonly kind: 'summary'; readonly upTo: number; readonly text: string } & Carried);

/** The `runId` of an entry that belongs to the thread itself, and so outlasts every run. */
export const NO_RUN = '';

/** `runId` is the root's. The entry is erased with that run. */
export type NewEntry = EntryBody & { readonly runId: string; readonly at: number };

/** Positions count from 0, and are never given twice in one thread. */
export type ThreadEntry = NewEntry & { readonly position: number };

export type EntryOf<Kind extends EntryBody['kind']> = Extract<ThreadEntry, { kind: Kind }>;

/** Positions from `from`, up to but without `to`. */
export type Span = { readonly from: number; readonly to: number };
