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

/** Text, or text by language tag. */
export type Localized = string | Readonly<Record<string, string>>;

/** A loop, whatever its types. */
export interface AnyLoop<Vars = object, Deps = unknown, Options = object, Output = unknown, Flow = FlowTypes> {
  readonly name: string;
  readonly title?: Localized;
  readonly description?: Localized;
  readonly usage?: string;
  readonly hidden: boolean;
  /** For inference only: no value has it. */
  readonly '~types'?: { vars: Vars; deps: Deps; options: Options; output: Output; flow: Flow };
}

export interface Attachment {
  readonly name: string;
  /** Gives the bytes from the start, each time it is called. */
  open(): ReadableStream<Uint8Array>;
  /** With that of a picture, a PDF or a text, such as `image/png` or `text/csv`, the model is shown the file. */
  readonly mediaType?: string;
  /** A file's absolute path, by which a resumed run finds it again. */
  readonly ref?: string;
}

export type StreamTarget = string | { readonly nodeId: string; readonly contentType?: string };

export type Tier = 'speed' | 'quality';

export interface ForgeRequest<Value> {
  /** Names the call in events and in a test's script. */
  readonly name: string;
  /** Your instruction. */
  readonly prompt: string;
  /** A reply that doesn't fit this schema is sent back with the error. */
  readonly output: Schema<Value>;
  /** `quality` unless set. */
  readonly tier?: Tier;
  /**
   * Untrusted material, as text or JSON, kept apart from the prompt. It is never cut: if it can't fit, the call throws.
   */
  readonly data?: unknown;
  /** Fields to stream as they arrive, each to a node. */
  readonly stream?: Readonly<Record<string, StreamTarget>>;
  /** `false` leaves out the timeline, of which up to 2,000 tokens go in, and recalled memory. */
  readonly timeline?: boolean;
  /** The loop's unless set, or 5 outside a run. */
  readonly maxAttempts?: number;
  /** Aborts the call. */
  readonly signal?: AbortSignal;
  /** Is given this call's events, such as its streams and usage. In a run they are in `events$` too. */
  readonly onEvent?: (event: EventBody) => void;
}

/**
 * One structured model call, with a turn's protocols, retries and fallbacks. It gives the checked value, or throws when
 * its attempts or the budget run out. Its tokens count towards the run's `usage`.
 */
export type Forge = <Value = JsonObject>(request: ForgeRequest<Value>) => Promise<Value>;

export interface Artifact {
  readonly name: string;
  readonly content: string;
  readonly contentType?: string;
}

export interface Emitter {
  /** Streams a thought to `THOUGHT_NODE`. */
  thought(text: string): void;
  /** A line of progress, which browsers are sent too. */
  status(text: string): void;
  /** For whoever runs the loop. Unlike a status, it isn't sent to browsers by default, so it may hold an error. */
  warning(message: string): void;
  /**
   * Gives the stream's id, once it has ended. It needn't be awaited: the step ends when it has, and a failure is also a
   * `warning`. Only `op.Wait` ends an open stream early.
   */
  stream(nodeId: string, text: string | AsyncIterable<string>, options?: { contentType?: string }): Promise<string>;
  /**
   * Hands over a file that the run made, and needn't be awaited. Gives the path, if the runtime saves artifacts. The
   * name can't leave that folder or overwrite another artifact.
   */
  artifact(artifact: Artifact): Promise<string | undefined>;
  /**
   * Cites source material for a stream: by default the latest, and in `finalize` the answer's. Its `title` and `url` also
   * join `result.sources` and the thread's message.
   */
  reference(reference: { title: string; content?: string; url?: string; streamId?: string }): void;
}

export interface LoopCtx<Vars = object, Deps = unknown, Options = object, Flow = FlowState | undefined> {
  /** Whole: `redact` hasn't been applied. */
  readonly input: string;
  /** Frozen. An op's `vars` changes them. */
  readonly vars: Readonly<Vars>;
  /**
   * Checked, and with their defaults. In the `finalize` of a run that ended before `init`, they are as they were given.
   */
  readonly options: Readonly<Options>;
  /** Live things, such as a database. Children inherit them, and they are never stored, emitted or shown to a model. */
  readonly deps: Deps;
  readonly attachments: readonly Attachment[];
  /** 0 in `init`, 1 in the first turn. */
  readonly iteration: number;
  readonly maxIterations: number;
  /** What ops have recorded so far. */
  readonly timeline: readonly TimelineEntry[];
  /** The latest action. `denied` means that a person or a guard refused it, so that it wasn't handled. */
  readonly last:
    | { readonly name: string; readonly params: JsonObject; readonly feedback?: Json; readonly denied?: true }
    | undefined;
  /**
   * This loop's last result in the thread, as a child too, or where it stood when it began to wait. A run that ends
   * after later ones adds only what it changed since it began to wait: items that it appended to a list, keys that it
   * set in an object, and other values whole. So keep a list and add it up, rather than a total. One that is withdrawn, or ends
   * before `init` has applied, changes nothing.
   */
  readonly previous: Previous<Vars> | undefined;
  /** The earlier messages and their answers, back to the thread's summary. */
  readonly conversation: readonly Exchange[];
  /** Where the loop's flow stands. Undefined if it has none. */
  readonly flow: Flow;
  /** The `perception` guard's latest reading. */
  readonly perception: Perception | undefined;
  /** True when the runtime has no model, so that `forge` throws. */
  readonly offline: boolean;
  /** `recorded` in a fork, unless it was given `effects: 'live'`. A hook or a guard should then write nothing. */
  readonly effects: 'live' | 'recorded';
  /**
   * Aborts on a cancel, a timeout, or the end of the time budget. `finalize` gets a fresh one, so that it can save
   * work: that aborts after 10 minutes, or 10 seconds after a cancel.
   */
  readonly signal: AbortSignal;
  readonly runId: string;
  /** The id of the run's thread, if it has one. */
  readonly thread: string | undefined;
  /** The same after a resume: an idempotency key. */
  readonly stepId: string;
  readonly emit: Emitter;
  readonly forge: Forge;
  /** The loop's `redact`, for the input or a file's text on its way to `forge` or into an answer. */
  redact(text: string): string;
}

export interface ActionCtx<
  Params = JsonObject,
  Vars = object,
  Deps = unknown,
  Options = object,
  Flow = FlowState | undefined,
> extends LoopCtx<Vars, Deps, Options, Flow> {
  readonly params: Params;
}

export interface Joined {
  /** In the order of `op.Spawn`. */
  readonly children: readonly RunResult[];
  /** The first result of this loop. Throws if it wasn't spawned. */
  child<Vars = JsonObject, Output = Json, Flow extends FlowTypes<unknown, unknown> = FlowTypes>(
    loop: AnyLoop<Vars, unknown, unknown, Output, Flow> | string,
  ): RunResult<Vars, Output, Flow['state']>;
}

export interface JoinCtx<Vars = object, Deps = unknown, Options = object, Flow = FlowState | undefined>
  extends LoopCtx<Vars, Deps, Options, Flow>,
    Joined {}

export interface PostIterationCtx<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
> extends LoopCtx<Vars, Deps, Options, Flow> {
  /** Set when the action ended the loop. */
  readonly outcome: Outcome<Output> | undefined;
}

export interface FinalizeCtx<
  Vars = object,
  Deps = unknown,
  Options = object,
  Output = unknown,
  Flow = FlowState | undefined,
> extends LoopCtx<Vars, Deps, Options, Flow> {
  /** How the run ended. */
  readonly outcome: Outcome<Output>;
  /** Children that ended without being joined. */
  readonly children: readonly RunResult[];
  /** Runs `callback` after every `finalize` hook, with the final outcome. */
  defer(callback: (outcome: Outcome<Output>) => unknown): void;
}

export type TemplateScope<Vars = object, Options = object, Flow = FlowState | undefined> = WithFlow<Flow> & {
  readonly input: string;
  readonly vars: Readonly<Vars>;
  readonly options: Readonly<Options>;
  readonly iteration: number;
  readonly maxIterations: number;
  /** The latest step's feedback, or `''`. */
  readonly feedback: Json;
  readonly timeline: readonly TimelineEntry[];
  /** Their names. */
  readonly attachments: readonly string[];
};
