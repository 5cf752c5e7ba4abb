// What the server and the page say to each other.

import * as v from 'valibot';
import { isJsonObject, type Json } from '../machines/json.js';
import type { ThreadEntry } from '../machines/thread.js';
import { isReply } from '../machines/wait.js';
import type { RunEvent } from '../src/define/events.js';
import type { OpenWait } from '../src/run/session/waits.js';
import type { Reply } from '../src/serve/protocol.js';
import type { RunSummary, Step, StoredRun } from '../src/store/store.js';
import type { ThreadMessage } from '../src/store/thread/messages.js';
import type { CaseDraft } from './case.js';
import type { Graph } from './chart/graph.js';

/** `pausedMs` is how much of the time since the step before was spent held by the debugger. */
export type WatchedStep = Step & { readonly pausedMs?: number };

/** A run that this process is running. */
export type Control = {
  /** A pause has been asked for. The run stops on entering its next state. */
  readonly paused: boolean;
  /** The runs of the tree that stand still. */
  readonly held: readonly string[];
  readonly waits: readonly OpenWait[];
};

/** `interrupted` is a stored run that says `running`, and that no living process owns. */
export type ListedRun = RunSummary & { readonly interrupted?: true };

/** What was said in a run, in full. */
export type Digest = {
  readonly id: string;
  readonly input: string;
  readonly answer?: string;
  readonly files: readonly string[];
  readonly actions: readonly string[];
  readonly errors: readonly string[];
};

/** A run of a thread. `messages` are its own, with its steers, and are empty if no store holds the thread. */
export type ThreadRun = Digest & {
  readonly messages: readonly ThreadMessage[];
  /** Its message was edited or regenerated, so its thread has gone on without it. */
  readonly withdrawn: boolean;
};

/** An actor of one of the app's own machines. */
export type ListedMachine = {
  readonly id: string;
  readonly name: string;
  readonly depth: number;
  readonly status: 'active' | 'done' | 'error' | 'stopped';
  /** The names of the innermost states that it is in. */
  readonly at: string;
};

/** One event that a machine took. States are named by their ids. */
export type MachineMove = {
  readonly number: number;
  readonly cause: string;
  readonly at: number;
  readonly active: readonly string[];
  readonly arrows: readonly (readonly [from: string, to: string])[];
};

export type ShownMachine = ListedMachine & {
  readonly graph: Graph;
  /** The latest ones. */
  readonly moves: readonly MachineMove[];
  readonly visits: readonly (readonly [state: string, times: number])[];
  readonly context: Json;
  readonly error?: string;
  /** The loops and machines that it has started, each with the state that invoked it, if one did. */
  readonly children: readonly { readonly kind: 'run' | 'machine'; readonly id: string; readonly state?: string }[];
};

/** What the page can ask for, by path. */
export type Queries = {
  /** The ids of the runs that hold every word. */
  search: readonly string[];
  run: StoredRun;
  /** A thread's runs, the earliest first. */
  thread: readonly ThreadRun[];
  /** This run as a case for `loopchart eval`. */
  case: CaseDraft;
  /** The entries of a run's thread, from the first that it was shown, and masked as they were for it. */
  conversation: readonly ThreadEntry[];
  /** Given a run's id, a space and a file's hash: its bytes in base64, if they are still at hand. */
  file: string | null;
  /** The names of the models that a run's fork can use. */
  models: readonly string[];
};

/** Each part is sent only when it has changed. */
export type Update = {
  readonly stored?: { readonly runs: readonly ListedRun[]; readonly error?: string };
  readonly live?: readonly RunSummary[];
  readonly machines?: readonly ListedMachine[];
  readonly machine?: ShownMachine | null;
  readonly breakpoints?: readonly string[];
  readonly control?: Control | null;
  /** Why the chosen run can't be shown. */
  readonly problem?: string | null;
  /** From 0, they replace all that the page has of the run. Any steps replace the events sent as `pending`. */
  readonly steps?: { readonly from: number; readonly items: readonly WatchedStep[] };
  /** More of the events that no step holds yet. */
  readonly pending?: readonly RunEvent[];
};

const id = v.string();

export const commandSchema = v.variant('type', [
  v.strictObject({ type: v.picklist(['pause', 'resume', 'step', 'cancel']), id }),
  v.strictObject({ type: v.literal('steer'), id, text: v.pipe(v.string(), v.nonEmpty()) }),
  v.strictObject({ type: v.literal('break'), on: v.string(), enabled: v.boolean() }),
  v.strictObject({
    type: v.literal('respond'),
    id,
    waitId: v.string(),
    response: v.custom<Reply>(isReply),
  }),
  v.strictObject({
    type: v.literal('fork'),
    id,
    point: v.strictObject({
      turn: v.pipe(v.number(), v.integer(), v.minValue(1)),
      runId: v.optional(v.string()),
      vars: v.optional(v.custom<object>(isJsonObject)),
      reply: v.optional(v.string()),
      instruction: v.optional(v.string()),
      model: v.optional(v.string()),
      effects: v.optional(v.picklist(['live', 'recorded'])),
    }),
  }),
]);

export type Command = v.InferInput<typeof commandSchema>;

/** `id` is the run that a fork started. */
export type CommandResult = { readonly id?: string; readonly error?: string };
