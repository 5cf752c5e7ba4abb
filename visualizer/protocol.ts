// What the server and the page say to each other.

import * as v from 'valibot';
import { isJsonObject } from '../machines/json.js';
import type { RunEvent } from '../src/define/events.js';
import type { OpenWait } from '../src/run/session/waits.js';
import type { RunSummary, Step } from '../src/store/store.js';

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

/** Each part is sent only when it has changed. */
export type Update = {
  readonly stored?: { readonly runs: readonly RunSummary[]; readonly error?: string };
  readonly live?: readonly RunSummary[];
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
    response: v.union([
      v.strictObject({ text: v.string() }),
      v.strictObject({ approved: v.boolean(), reason: v.optional(v.string()) }),
    ]),
  }),
  v.strictObject({
    type: v.literal('fork'),
    id,
    point: v.strictObject({
      turn: v.pipe(v.number(), v.integer(), v.minValue(1)),
      runId: v.optional(v.string()),
      vars: v.optional(v.custom<object>(isJsonObject)),
      reply: v.optional(v.string()),
    }),
  }),
]);

export type Command = v.InferOutput<typeof commandSchema>;

/** `id` is the run that a fork started. */
export type CommandResult = { readonly id?: string; readonly error?: string };
