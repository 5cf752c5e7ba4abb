// What hooks, handlers and templates are given.

import type { FlowState, WithFlow } from '../../machines/flow.js';
import type { TimelineEntry } from '../../machines/history.js';
import type { Json, JsonObject } from '../../machines/json.js';
import type { Outcome, RunResult } from '../../machines/outcome.js';
import type { Exchange, Previous } from '../../machines/thread.js';
import type { EventBody, Perception } from './events.js';
import type { Schema } from './schema/schema.js';
import type { FlowTypes } from './typing/flow-types.js';

export type Awaitable<T> = T | Promise<T>;

/** A text, or an object with a text for each language tag, as in `{ en: 'Hello', zh: '你好' }`. */
export type Localized = string | Readonly<Record<string, string>>;

/** A loop, whatever its vars, deps, options and output. Use this type for a parameter that takes any loop. */
export interface AnyLoop<Vars = object, Deps = unknown, Options = object, Output = unknown, Flow = FlowTypes> {
  /** Identifies the loop in events, stored runs and threads. */
  readonly name: string;
  /** Names the loop for people. */
  readonly title?: Localized;
  /** Says what the loop does. */
  readonly description?: Localized;
  /** Says when to choose this loop. */
  readonly usage?: string;
  /** Whether the loop is kept out of lists and routing. */
  readonly hidden: boolean;
  /** Carries the loop's types for inference. This key exists only in types. */
  readonly '~types'?: { vars: Vars; deps: Deps; options: Options; output: Output; flow: Flow };
}

/** A file that is given to a run. Under Node, `fileAttachment` from `loopchart/node` makes one from a path. */
export interface Attachment {
  /** The file's name, as the model and the thread show it. */
  readonly name: string;
  /** Returns a new stream of the bytes, from the start, each time it is called. */
  open(): ReadableStream<Uint8Array>;
  /**
   * The file's type, such as `image/png` or `text/csv`. The model is shown pictures, PDFs and texts, and is told only
   * the name of a file of another type. A file with no type is for your own code alone.
   *
   * A text is shown once it has passed `redact` and the `input` guards. It is cut, with a notice, to an eighth of the
   * context, and all of a message's texts together to a third.
   */
  readonly mediaType?: string;
  /** The file's absolute path, by which a resumed run opens it again. The resume is refused if the file has changed. */
  readonly ref?: string;
}

/**
 * Says where a stream belongs on a screen: a `nodeId` of your own, alone or with a media type such as `text/markdown`.
 */
export type StreamTarget = string | { readonly nodeId: string; readonly contentType?: string };

/**
 * Says which of the runtime's models a forge call asks: the quick one or the good one. A tier that the runtime's
 * `models` doesn't set uses the run's own model.
 */
export type Tier = 'speed' | 'quality';

/** The options of a forge call, which `ctx.forge` and `runtime.forge` take. */
export interface ForgeRequest<Value> {
  /** Names the call in events and in a test's script. It may have up to 64 letters, digits, `_` and `-`. */
  readonly name: string;
  /** Tells the model what to do. Put untrusted text in `data` instead. */
  readonly prompt: string;
  /** The schema of the value to return. A reply that doesn't fit is sent back to the model with the error. */
  readonly output: Schema<Value>;
  /** Which of the runtime's tiers to ask. Defaults to `quality`. */
  readonly tier?: Tier;
  /**
   * The material to work on, as text or JSON. It is kept apart from the prompt, so it may be untrusted. It is never
   * cut: if it doesn't fit the model's context, the call throws.
   */
  readonly data?: unknown;
  /**
   * Streams fields of the output while the model writes them. Each key is a field, and its value is the `nodeId` of the
   * stream's events.
   */
  readonly stream?: Readonly<Record<string, StreamTarget>>;
  /**
   * Whether the model is also shown the run's recalled memories, and up to 2,000 tokens of its timeline.
   * Defaults to true.
   */
  readonly timeline?: boolean;
  /**
   * The most attempts that the call makes before it throws. Defaults to the loop's `maxAttempts`, or outside a run to
   * 5.
   */
  readonly maxAttempts?: number;
  /** Aborts the call. */
  readonly signal?: AbortSignal;
  /** Is called with each of this call's events, such as its streams and usage. In a run, they are in `events$` too. */
  readonly onEvent?: (event: EventBody) => void;
}

/**
 * Asks a model one thing, outside the turns, and resolves to the checked value. It has the same protocols, retries and
 * fallbacks as a turn, and rejects when its attempts or the budget run out. Its tokens count towards the run's `usage`.
 *
 * @example
 * ```ts
 * import type { Runtime } from 'loopchart';
 * import * as v from 'valibot';
 *
 * declare const runtime: Runtime;
 * const { urgency } = await runtime.forge({
 *   name: 'triage',
 *   prompt: 'Say how urgent this email is.',
 *   data: 'The site is down!',
 *   output: v.object({ urgency: v.picklist(['low', 'high']) }),
 * });
 * ```
 */
export type Forge = <Value = JsonObject>(request: ForgeRequest<Value>) => Promise<Value>;

/** A text file that a run has made, and hands over with `ctx.emit.artifact`. */
export interface Artifact {
  /** The file's name, such as `report.md`. */
  readonly name: string;
  /** The file's whole text. */
  readonly content: string;
  /** The file's media type, such as `text/markdown`. */
  readonly contentType?: string;
}

/** The type of `ctx.emit`, with which your code adds to the run's events. */
export interface Emitter {
  /** Streams a thought to `THOUGHT_NODE`. */
  thought(text: string): void;
  /** Reports a line of progress as a `status` event. Browsers are sent these too. */
  status(text: string): void;
  /**
   * Emits a `warning` event for whoever runs the loop. Browsers aren't sent these by default, so the message may quote
   * an error.
   */
  warning(message: string): void;
  /**
   * Streams text to a node, and resolves to the stream's id once it has ended. You needn't await it, because the step
   * waits for the stream and reports a failure as a `warning`. Only `op.Wait` ends an open stream early.
   */
  stream(nodeId: string, text: string | AsyncIterable<string>, options?: { contentType?: string }): Promise<string>;
  /**
   * Hands over a file that the run has made, as an `artifact` event. Resolves to its path if the runtime saves
   * artifacts, and needn't be awaited. The name can't lead out of the runtime's folder or overwrite another artifact.
   */
  artifact(artifact: Artifact): Promise<string | undefined>;
  /**
   * Cites a source for a stream. `streamId` defaults to the latest stream, and in `finalize` to the answer's. The
   * `title` and `url` are also added to `result.sources` and to the thread's message.
   */
  reference(reference: { title: string; content?: string; url?: string; streamId?: string }): void;
}

/** The `ctx` that every hook, handler and guard is given. */
export interface LoopCtx<Vars = object, Deps = unknown, Options = object, Flow = FlowState | undefined> {
  /** The run's input, whole. `redact` has not been applied to it. */
  readonly input: string;
  /** The run's own state. It is frozen: to change it, return an op with `vars`. */
  readonly vars: Readonly<Vars>;
  /**
   * The run's options, checked and with their defaults. In the `finalize` of a run that ended before its options were
   * checked, they are as they were given.
   */
  readonly options: Readonly<Options>;
  /**
   * The live things that the run was given, such as a database. Children inherit them, and they are never stored,
   * emitted or shown to a model.
   */
  readonly deps: Deps;
  /**
   * The files that the run was given. If a thread's message has none, these are the latest that were sent in that
   * thread.
   */
  readonly attachments: readonly Attachment[];
  /** The number of the current turn. It is 0 in `init`, and 1 in the first turn. */
  readonly iteration: number;
  /** The most turns that this run may take. */
  readonly maxIterations: number;
  /** The entries that ops have added with `timeline`, the oldest first. */
  readonly timeline: readonly TimelineEntry[];
  /**
   * The latest call, or undefined before the first. In a handler, that is the call before its own. `denied` means that
   * a person or a guard refused the call, so that its handler didn't run.
   */
  readonly last:
    | { readonly name: string; readonly params: JsonObject; readonly feedback?: Json; readonly denied?: true }
    | undefined;
  /**
   * This loop's last result in the thread, including one that it reached as a child, or undefined if there is none. For
   * a run that still waits, this is where it stood when it began to wait. Copy from `previous.vars` in `init` to carry
   * vars from one message to the next.
   *
   * A run that waited may end after later ones. It then adds only what it has changed since it began to wait: the items
   * that it appended to a list, the keys that it set in an object, and any other value whole. So keep a list and add it
   * up, because a running total could be overwritten. A run that is withdrawn, or that ends before its `init` has
   * applied, changes nothing.
   */
  readonly previous: Previous<Vars> | undefined;
  /**
   * The earlier messages and their answers, the oldest first. Those that the thread's summary has replaced are left
   * out.
   */
  readonly conversation: readonly Exchange[];
  /** Where the loop's flow stands, as `{ value, context }`. It is undefined if the loop has no flow. */
  readonly flow: Flow;
  /** What the `perception` guard last made of the task. It is undefined until that guard has run. */
  readonly perception: Perception | undefined;
  /** True when the runtime has no model, so that `forge` throws. */
  readonly offline: boolean;
  /**
   * This is `recorded` in a fork, unless the fork was given `effects: 'live'`, and otherwise `live`. A hook or a guard
   * that writes anything should skip that when this is `recorded`.
   */
  readonly effects: 'live' | 'recorded';
  /**
   * Aborts on a cancel, on a timeout, or when the time budget is spent. `finalize` gets a fresh signal, so that it can
   * save work. That one aborts after 10 minutes, or 10 seconds after a cancel.
   */
  readonly signal: AbortSignal;
  /** The id of this run. A child's id is its parent's with a number added, as in `abc.1`. */
  readonly runId: string;
  /** The id of the run's thread, if it has one. */
  readonly thread: string | undefined;
  /**
   * Identifies this step. It stays the same when the step runs again after a crash, so use it as an idempotency key.
   */
  readonly stepId: string;
  /** Adds progress, streams, artifacts and sources to the run's events. */
  readonly emit: Emitter;
  /** Asks a model one thing, and resolves to the checked value. */
  readonly forge: Forge;
  /**
   * Applies the `redact` of this loop and of those above it, and masks the secrets that they have removed before. Use
   * it on the input, or on a file's text, before that goes to `forge` or into an answer.
   */
  redact(text: string): string;
}

/** The `ctx` of an action's handler, `verify` and `approval`. */
export interface ActionCtx<
  Params = JsonObject,
  Vars = object,
  Deps = unknown,
  Options = object,
  Flow = FlowState | undefined,
> extends LoopCtx<Vars, Deps, Options, Flow> {
  /** The call's params, as its schema returned them. */
  readonly params: Params;
}

/** What the `ctx` of a `join` has besides the usual fields. */
export interface Joined {
  /** The children's results, in the order in which `op.Spawn` listed them. */
  readonly children: readonly RunResult[];
  /** Returns the first result of that loop, with the loop's types. Throws if no child ran that loop. */
  child<Vars = JsonObject, Output = Json, Flow extends FlowTypes<unknown, unknown> = FlowTypes>(
    loop: AnyLoop<Vars, unknown, unknown, Output, Flow> | string,
  ): RunResult<Vars, Output, Flow['state']>;
}

/** The `ctx` of a loop's `join` hook. */
export interface JoinCtx<Vars = object, Deps = unknown, Options = object, Flow = FlowState | undefined>
  extends LoopCtx<Vars, Deps, Options, Flow>,
    Joined {}

/** The `ctx` of a `postIteration` hook. Its `last` is the call that has just been handled. */
export interface PostIterationCtx<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
> extends LoopCtx<Vars, Deps, Options, Flow> {
  /** How the run is ending, if the action or an earlier hook has ended it. Otherwise it is undefined. */
  readonly outcome: Outcome<Output> | undefined;
}

/** The `ctx` of a `finalize` hook. */
export interface FinalizeCtx<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
> extends LoopCtx<Vars, Deps, Options, Flow> {
  /** How the run ended, with the changes of any earlier `finalize` hook. */
  readonly outcome: Outcome<Output>;
  /** The results of the children that ended without being joined, as after a cancel. */
  readonly children: readonly RunResult[];
  /**
   * Calls `callback` with the final outcome, after all the `finalize` hooks, the summary of an incomplete run and the
   * `answer` guards. Use it to save or send the answer that the user really gets. If the callback throws, the status
   * and the answer stand, and the result's `error` is set.
   */
  defer(callback: (outcome: Outcome<Output>) => unknown): void;
}

/** The names that a loop's templates can use. A template that is a function gets them as its argument. */
export type TemplateScope<Vars = object, Options = object, Flow = FlowState | undefined> = WithFlow<Flow> & {
  /** The run's input, whole. `redact` has not been applied to it. */
  readonly input: string;
  /** The run's vars. */
  readonly vars: Readonly<Vars>;
  /** The run's options, checked and with their defaults. */
  readonly options: Readonly<Options>;
  /** The number of the current turn, from 1. */
  readonly iteration: number;
  /** The most turns that this run may take. */
  readonly maxIterations: number;
  /** The feedback of the latest step, or `''` if it gave none. */
  readonly feedback: Json;
  /** The entries that ops have added with `timeline`, the oldest first. */
  readonly timeline: readonly TimelineEntry[];
  /** The names of the run's attachments. */
  readonly attachments: readonly string[];
};
