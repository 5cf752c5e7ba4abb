import { type Attempts, noAttempts } from '../attempts.js';
import type { FileRef } from '../files.js';
import { type FlowEvent, type FlowLead, type FlowSnapshot, type TreeFlows, toFlowState } from '../flow.js';
import type { AttachmentNote } from '../history.js';
import { type Call, emptyTurn, type History, type Note, type Rejected, type TimelineEntry } from '../history.js';
import type { Json, JsonObject } from '../json.js';
import type { Source } from '../outcome.js';
import { type Ending, type Failure, noUsage, type Outcome, type RunResult, type Usage } from '../outcome.js';
import type { ModelReply, Prompt } from '../prompt.js';
import type { AttachmentRecord, Span, ThreadEntry } from '../thread.js';
import type { Replied, Wait } from '../wait.js';

export type { AttachmentRecord, Wait };

/**
 * Where in a run a guard checks: on what the user says, before an action, on what the user would read, or between
 * turns.
 */
export type GuardPoint = 'input' | 'action' | 'answer' | 'turn';

/** All that the chart knows of a guard. */
export type GuardRef = {
  readonly name: string;
  readonly at: readonly GuardPoint[];
  readonly advisory?: true;
  /** Set on a built-in guard that checks only when an op asks for it. */
  readonly onRequest?: true;
  /**
   * Set on an inherited guard, to how far below the root its ancestor is. The guard's name then begins with that loop's
   * name.
   */
  readonly depth?: number;
};

export type Settings = {
  readonly maxIterations: number;
  readonly maxAttempts: number;
  /**
   * How long a turn keeps retrying through an outage, however many attempts that takes. It is missing if the loop sets
   * `maxAttempts`.
   */
  readonly outageMs?: number;
  readonly budget: { readonly tokens?: number; readonly ms?: number; readonly usd?: number };
  /** The size of the prompt, in tokens, at which the history is shortened. */
  readonly compactAt?: number;
  readonly concurrency: number;
  /** How many levels of children may still start below this run. */
  readonly maxDepth: number;
  readonly maxRuns: number;
  /** The built-in guards' options, by their names. */
  readonly guardOptions: JsonObject;
};

/**
 * The facts that are settled before a run starts. Later, a resume may change `guards` and `flow`, and the `start` stage
 * `nonce` and `redactedInput`.
 */
export type RunFacts = {
  readonly id: string;
  readonly loop: string;
  /** The names of the loops above this one, from the root down. */
  readonly ancestors: readonly string[];
  readonly parentId?: string;
  /** Set if the run's answer streams as its parent's. */
  readonly handoff?: true;
  /** Set on a handoff from a parent that doesn't speak to the user itself, so that this run doesn't either. */
  readonly isBackstage?: true;
  readonly input: string;
  /** Set if the loop's `redact` changes the input, or the input repeats a secret of its thread. */
  readonly redactedInput?: string;
  readonly nonce: string;
  readonly settings: Settings;
  /** The run's guards, in the order in which they check. Its chart is built from them. */
  readonly guards: readonly GuardRef[];
  /** `own` if the loop has a flow, and `below` if only a loop that it may start has one. */
  readonly flow?: 'own' | 'below';
  /** The JSON type of each var that the loop declared, so that a resume can tell whether today's loop still fits. */
  readonly declaredVars: Readonly<Record<string, string | null>>;
  /** The vars that the caller or the parent set, so that a replay can tell them from defaults. */
  readonly givenVars?: readonly string[];
  readonly thread?: string;
  /** For a fork, this is the thread of its original, whose earlier messages the fork has copied. */
  readonly forkedIn?: string;
  readonly memoryScope?: string;
  /** The key or the name of the model that the caller chose for this tree of runs. */
  readonly model?: string;
  /** The budget that the caller set, which `settings` includes. */
  readonly givenBudget?: Settings['budget'];
  /** The caller's own notes on the run. */
  readonly meta?: JsonObject;
  /**
   * What a fork has changed in this run. `model` names one of the runtime's models, and `vars` has the path of each
   * edit.
   */
  readonly edited?: {
    readonly instruction?: string;
    readonly model?: string;
    readonly vars?: readonly (readonly (string | number)[])[];
  };
  /** On the root of a fork whose effects are recorded: the calls that the original's tree made. */
  readonly recorded?: readonly RecordedCall[];
  /**
   * Set along with `recorded`, so that only loops with `finalizeInForks` run `finalize`. Forks that were stored in
   * format 2 lack it, and run every loop's.
   */
  readonly skipsFinalize?: true;
  /** Set if the run may not start, to the error that it fails with. */
  readonly refusal?: Failure;
};

export type RunStart = {
  /** The facts that were settled before the run started, such as its id, input and settings. */
  readonly run: RunFacts;
  /** The run's own state, which ops change. */
  readonly vars: JsonObject;
  /** The values for the loop's `options` schema. */
  readonly options: JsonObject;
  /**
   * The secrets that a `redact` has removed from anything but this run's input, such as a steer or its parent's input.
   */
  readonly secrets?: readonly string[];
};

/** Text to or from the user that is waiting for its guards. Until they pass it, it is in no note, wait or stream. */
export type HeldWords = { readonly text: string } & (
  | { readonly kind: 'remark' }
  | { readonly kind: 'question'; readonly wait: Wait }
  /**
   * Text from the user: a reply to a wait, a client tool's result, or a file. `note` is what the model is told once it
   * has passed.
   */
  | { readonly kind: 'reply' | 'result' | 'attachment'; readonly note: Note }
);

export type Shown = { readonly text?: string; readonly reasoning?: string };

/** What a run finds when it starts. */
export type Background = {
  /** The range of the thread's entries that the tree was given. Only a root has this. */
  readonly thread?: Span;
  /** The earlier conversation itself, for a root that has no thread but was given a `history` or is a fork. */
  readonly earlier?: readonly ThreadEntry[];
  /** The loop's previous result, in a run that was stored in format 1. Later formats read it from the thread. */
  readonly previous?: RunResult;
  /** The passages of the earlier conversation that this run is shown masked. */
  readonly masked?: readonly MaskedSpan[];
  readonly memories?: readonly string[];
  readonly attachments?: readonly AttachmentRecord[];
};

/** A range of the text in the thread's entry at this position. */
export type MaskedSpan = readonly [position: number, start: number, end: number];

/** The rendered text of the templates that are rendered only once. */
export type Opening = { readonly instruction: string; readonly examples: string; readonly query?: string };

/** Limits and advice that apply to one turn alone. */
export type Directions = {
  readonly only?: readonly string[];
  readonly without?: readonly string[];
  readonly advice?: readonly string[];
  /** A reply that a fork was given, which replaces the model's. */
  readonly reply?: string;
  /** The rejected replies that stay in the prompt, because the run has signed reasoning. */
  readonly rejected?: readonly Rejected[];
};

/** What ops have asked of the guards since the turn began. */
export type GuardRequests = { readonly reflect?: ReflectionLevel; readonly verify?: boolean };

export type Meter = {
  /** What this run has spent, together with its children that have ended. */
  readonly usage: Usage;
  /** How long the run has been at work. It is kept only under a time budget. */
  readonly elapsedMs?: number;
  /** Which budget is spent, this run's or an ancestor's. */
  readonly spent?: 'tokens' | 'ms' | 'usd';
};

/** What a run has learnt about its model's limits, from replies and errors. */
export type Window = {
  /** The server's count of tokens, divided by our estimate. */
  readonly scale: number;
  /** The most tokens that the server is known to take. It is set once the server has refused a prompt as too long. */
  readonly tokens?: number;
  /** The number of tokens at which the server has cut a prompt, instead of refusing it. */
  readonly cutAt?: number;
  /** The server's counts are too low to be true, and the user has been told. */
  readonly miscounted?: true;
  /**
   * Set once the model has copied the prompt's markers instead of replying under `text`. It is then asked under
   * `schema`.
   */
  readonly copiesMarkers?: true;
  /**
   * Why each file or piece of reasoning isn't shown, keyed by the model's name and a hash. A `warning` has named each
   * file.
   */
  readonly unshown?: Readonly<Record<string, string>>;
};

/** A child that has yet to end, or the result of one that has. `call` is the index of the call that spawned it. */
export type Child = { readonly call: number } & (
  | { readonly start: RunStart }
  | { readonly result: RunResult; readonly handoff?: true }
);

/**
 * How thorough the advice is that an op asks for with `reflect`. `standard` shows the speed tier the last 4 turns.
 * `critical` shows the quality tier the last 6, and `deep` the last 20.
 */
export type ReflectionLevel = 'standard' | 'deep' | 'critical';

/** What any op may change. */
export type Changes = {
  /** The vars to set. A key whose value is `undefined` can't travel as JSON, so it is listed in `unset` instead. */
  readonly vars?: JsonObject;
  readonly unset?: readonly string[];
  readonly timeline?: readonly { readonly name: string; readonly data: Json }[];
  readonly feedback?: Json;
  readonly shown?: Json;
  readonly send?: readonly FlowEvent[];
  readonly files?: readonly FileRef[];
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
    | ({
        readonly type: 'op.Fail';
        readonly error: Failure;
      } & Ending) /** `started` means that its children started with those of an earlier call. */
    | { readonly type: 'op.Spawn'; readonly children: readonly RunStart[]; readonly started?: true }
    | { readonly type: 'op.Wait'; readonly wait: Wait }
  );

/** The result of running a handler: its op, or how it failed. */
export type CallResult =
  | OpEvent
  | { readonly type: 'handler.failed'; readonly feedback: string; readonly error: Failure; readonly isUnknown?: true }
  | { readonly type: 'stage.crashed'; readonly error: Failure };

/**
 * A call that a fork's original made, with its result. `path` is its run's place in the tree, which is that run's id
 * without the root's. A wait's `deadline` is stored as a duration.
 */
export type RecordedCall = Pick<Call, 'action' | 'args'> & {
  readonly loop: string;
  readonly path: string;
  readonly result: CallResult;
  /**
   * Says how to merge the result's `vars` into the fork's. Format 2 lacks it, and stores whole values. It is nested
   * under `vars` so that an export masks its keys in the same way as those of the vars.
   */
  readonly merges?: { readonly vars: Merges };
};

/**
 * Says how to merge each key: `true` appends to a list, an object merges key by key, and `false` removes the key. A key
 * that isn't listed is overwritten.
 */
export type Merges = { readonly [key: string]: boolean | Merges };

/** What is known of the current call once it has passed `verify`. */
export type VerifiedAction = {
  /**
   * Set in a fork with recorded effects, on a call that the original didn't make. Its handler runs once a person
   * approves it.
   */
  readonly isNew?: true;
  /** The checked params, as JSON. A run that was stored in format 1 may lack them. */
  readonly params?: Json;
  /** The places in the params where the schema made a value that JSON can't hold, such as a `Date`. */
  readonly instances?: readonly { readonly path: readonly string[]; readonly kind: 'date' | 'bigint' | 'other' }[];
  /** The approval that the call needs. This wait opens once the guards have passed the call. */
  readonly approval?: Wait;
  /** Set if the call's params hold the answer. */
  readonly answers?: true;
  /** Set if the call's params hold a question to the user. */
  readonly asks?: true;
  /** The action guards' states before this call, which they get again at the gate. */
  readonly guardsBefore?: JsonObject;
  /** Set if the call has waited since it was checked, so that it has to be checked again at the gate. */
  readonly isStale?: true;
  /**
   * Set if the flow names the call's action. It is `named` until the flow admits the call, which is the last thing
   * before its handler.
   */
  readonly flow?: 'named' | 'admitted';
  /** Set while the call is out of its batch to pass the gate. It is the index of the call to go on with afterwards. */
  readonly resumeAt?: number;
};

/** One `parallel` call in a batch. It keeps its own `step`, so that each call has its own `stepId`. */
export type BatchCall = {
  readonly call: number;
  readonly step: number;
  readonly action: VerifiedAction;
  readonly result?: CallResult;
};

/** The results of calls that ran side by side. They apply one at a time, in the order of the calls. */
export type Backlog = {
  readonly calls: readonly BatchCall[];
  /** The index of the call to go on with afterwards. */
  readonly next: number;
  /** The vars that earlier results have set, which a later one may not set again. */
  readonly patched: readonly string[];
};

/**
 * The messages from `steer`. They are numbered through the whole tree, so that a parent knows which a child has seen.
 */
export type Steering = {
  /** The steers that this run's model hasn't seen. */
  readonly pending: readonly string[];
  readonly count: number;
  /** How many have reached a prompt, this run's or a descendant's. */
  readonly heard: number;
  /** How many have passed this run's input guards, if it has any. */
  readonly passed?: number;
};

/**
 * The XState context of the loop's chart: all that one run knows, as plain JSON. Watchers and inspectors see it, while
 * hooks and handlers get a `LoopCtx`.
 */
export type LoopContext = RunStart & {
  /** Counts the steps that are done. `ctx.stepId` is made from it, and so is the same after a resume. */
  readonly step: number;
  /** The number of the current turn, or 0 before the first. */
  readonly iteration: number;
  /** What the run has spent, and whether a budget has run out. */
  readonly meter: Meter;
  /** What the run found when it started: the earlier conversation, memories and attachments. */
  readonly background: Background;
  /** The rendered instruction, examples and query. It is null until the first prompt is built. */
  readonly opening: Opening | null;
  /** The entries that ops have added with `timeline`. */
  readonly timeline: readonly TimelineEntry[];
  /** The turns that the prompt is built from, with their calls and results. */
  readonly history: History;
  /** The on-demand actions that have been loaded. */
  readonly loaded: readonly string[];
  /** The messages that the user has added with `steer`. */
  readonly steering: Steering;
  /** The limits and advice that apply to the current turn. */
  readonly thisTurn: Directions;
  /** The limits and advice that ops have left for the next turn. */
  readonly nextTurn: Directions;
  /** Set while a turn starts over for a steer that came before its request was sent, so that it isn't counted twice. */
  readonly isTurnBegun?: boolean;
  /** How often the current turn has started over in that way. */
  readonly restarts?: number;
  /** This turn's failures, and which model of the fallback order to ask. */
  readonly attempts: Attempts;
  /** What the run has learnt about the model's context window and other limits. */
  readonly window: Window;
  /** The latest prompt, or null before the first. */
  readonly prompt: Prompt | null;
  /** The model's reply to that prompt, or null until it has come. */
  readonly reply: ModelReply | null;
  /** How many of the last turn's calls are finished, which is also the index of the current call. */
  readonly call: number;
  /** The current call, once it has passed `verify`. */
  readonly action: VerifiedAction | null;
  /** The `parallel` calls that have passed their checks, and wait to run or are running. */
  readonly batch: readonly BatchCall[];
  /** The results of `parallel` calls that have yet to be applied. */
  readonly backlog: Backlog | null;
  /** What this turn's ops have asked of the guards, with `reflect` and `verify`. */
  readonly requested: GuardRequests;
  /** The last turn in which a handler failed, or -1 if that failure asked for a reflection. */
  readonly failedIn?: number;
  /** Each guard's `state`, once it has changed. */
  readonly guards: JsonObject;
  /** The children of the latest `op.Spawn`, until they are joined. */
  readonly children: readonly Child[];
  /** How many children this run has spawned in all. */
  readonly spawned: number;
  /** How many runs were spawned below the children that have ended. */
  readonly spawnedBelow: number;
  /** The wait that is open, if there is one. */
  readonly wait: Wait | null;
  /** What the latest wait was answered with. */
  readonly replied?: Replied & { readonly waitId: string };
  /** Text to or from the user that is waiting for its guards. */
  readonly held?: HeldWords | null;
  /** The attachments that have yet to meet the input guards. */
  readonly unchecked?: readonly AttachmentNote[];
  /** The sources that the run and its children have cited. */
  readonly sources?: readonly Source[];
  /** The loop's flow, as this run last saw it. */
  readonly flow?: FlowSnapshot;
  /** What the flow took in before the work of the step with this number. A replay needs it. */
  readonly flowLead?: FlowLead & { readonly step: number };
  /**
   * The flows that the whole tree shares. The session adds this to each step that it stores, and the chart never reads
   * it.
   */
  readonly flows?: TreeFlows;
  /** What the user had been shown when the run was cancelled. Only a root has this. */
  readonly shown?: Shown;
  /**
   * Set if an input guard has ended the run on a user's message. It is 0 for the input, or else the number of the
   * steer.
   */
  readonly refused?: number;
  /** How the run is ending. It is null until that is decided. */
  readonly outcome: Outcome | null;
  /** What the `when` or `track` of the guard that is due has thrown. The guard's own state reports it. */
  readonly guardError?: Failure;
  /** Set if the `finalize` hooks have passed callbacks to `ctx.defer`. */
  readonly hasDeferred?: true;
};

export function createContext(start: RunStart): LoopContext {
  return {
    step: 0,
    iteration: 0,
    meter: { usage: noUsage },
    background: {},
    opening: null,
    timeline: [],
    history: [emptyTurn],
    loaded: [],
    steering: { pending: [], count: 0, heard: 0 },
    thisTurn: {},
    nextTurn: {},
    attempts: noAttempts,
    window: { scale: 1 },
    prompt: null,
    reply: null,
    call: 0,
    action: null,
    batch: [],
    backlog: null,
    requested: {},
    guards: {},
    children: [],
    spawned: 0,
    spawnedBelow: 0,
    wait: null,
    outcome: null,
    // `start` may be a whole stored context, which then replaces these defaults.
    ...start,
  };
}

export function stepIdOf({ run, step }: LoopContext): string {
  return `${run.id}:${step}`;
}

export function isAtLimit({ meter, iteration, run }: LoopContext): boolean {
  return meter.spent !== undefined || iteration >= run.settings.maxIterations;
}

/**
 * Whether the user reads this run's text as the assistant's, which holds for a root and for its handoffs. Formats 1 and
 * 2 didn't store `isBackstage`.
 */
export function hasFloor({
  parentId,
  handoff,
  isBackstage,
}: Pick<RunFacts, 'parentId' | 'handoff' | 'isBackstage'>): boolean {
  return !parentId || (handoff === true && !isBackstage);
}

/** The children that have yet to end. */
export function listPendingChildren({ children }: Pick<LoopContext, 'children'>): RunStart[] {
  return children.flatMap((child) => ('start' in child ? child.start : []));
}

export function buildRunResult(context: LoopContext, outcome: Outcome | null = context.outcome): RunResult {
  const { run, vars, iteration, meter, sources, flow } = context;
  const ending = outcome ?? { status: 'cancelled', reason: 'cancelled' };
  return {
    ...ending,
    runId: run.id,
    loop: run.loop,
    vars,
    iterations: iteration,
    usage: meter.usage,
    ...(sources && { sources }),
    ...(flow && { flow: toFlowState(flow) }),
  };
}
