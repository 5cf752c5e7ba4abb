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

/** Where in a run a guard stands. */
export type GuardPoint = 'input' | 'action' | 'answer' | 'turn';

/** All that the chart knows of a guard. */
export type GuardRef = {
  readonly name: string;
  readonly at: readonly GuardPoint[];
  readonly advisory?: true;
  /** Set on an ancestor's guard: how far below the root that ancestor is. The name then begins with that loop's. */
  readonly depth?: number;
};

export type Settings = {
  readonly maxIterations: number;
  readonly maxAttempts: number;
  /** How long an outage is sat out, whatever attempts that takes. Unset if the loop chose its `maxAttempts`. */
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

/** What is known of a run before it starts. Only a resume changes it, and only its `guards` and `flow`. */
export type RunFacts = {
  readonly id: string;
  readonly loop: string;
  /** The names of the loops above this one, from the root down. */
  readonly ancestors: readonly string[];
  readonly parentId?: string;
  /** Its answer streams as its parent's. */
  readonly handoff?: true;
  /** Set on a handoff from a run that doesn't have the floor itself. */
  readonly isBackstage?: true;
  readonly input: string;
  /** Set if the loop's `redact` changes the input, or the input repeats a secret of its thread. */
  readonly redactedInput?: string;
  readonly nonce: string;
  readonly settings: Settings;
  /** In the order in which they check. The run's chart is built from them. */
  readonly guards: readonly GuardRef[];
  /** `own` if the loop has a flow, and `below` if only a loop that it may start has one. */
  readonly flow?: 'own' | 'below';
  /** The kind of each var that the definition declared, to tell later whether it still fits. */
  readonly declaredVars: Readonly<Record<string, string | null>>;
  /** The vars that the caller or the parent set, so that a replay can tell them from defaults. */
  readonly givenVars?: readonly string[];
  readonly thread?: string;
  /** In a fork: its original's thread, of which it holds a copy. */
  readonly forkedIn?: string;
  readonly memoryScope?: string;
  /** The key or the name of the model that the caller chose for this tree of runs. */
  readonly model?: string;
  /** The budget that the caller set, which `settings` includes. */
  readonly givenBudget?: Settings['budget'];
  /** The caller's own notes on the run. */
  readonly meta?: JsonObject;
  /** What a fork has changed in this run. `model` is the name of one of the runtime's, and `vars` has each edit's path. */
  readonly edited?: {
    readonly instruction?: string;
    readonly model?: string;
    readonly vars?: readonly (readonly (string | number)[])[];
  };
  /** On the root of a fork whose effects are recorded: the calls that the original's tree made. */
  readonly recorded?: readonly RecordedCall[];
  /** Set beside `recorded`: only loops with `finalizeInForks` run `finalize`. Forks of format 2 lack it, and run every loop's. */
  readonly skipsFinalize?: true;
  /** Why the run may not start. */
  readonly refusal?: Failure;
};

export type RunStart = {
  readonly run: RunFacts;
  readonly vars: JsonObject;
  readonly options: JsonObject;
  /** What a `redact` has taken from anything but this run's input, such as a steer or its parent's input. */
  readonly secrets?: readonly string[];
};

/** Words that wait for their guards. Until those have passed them, they are nowhere else. */
export type Held = { readonly text: string } & (
  | { readonly kind: 'remark' }
  | { readonly kind: 'question'; readonly wait: Wait }
  /** What came from the user: a reply to a wait, a client tool's result, or a file. `note` is what the model is then told. */
  | { readonly kind: 'reply' | 'result' | 'attachment'; readonly note: Note }
);

export type Shown = { readonly text?: string; readonly reasoning?: string };

/** What a run finds when it starts. */
export type Background = {
  /** In a root: the part of its thread that the tree was given. */
  readonly thread?: Span;
  /** In a root with no thread: the conversation itself, as `history` or a fork gave it. */
  readonly earlier?: readonly ThreadEntry[];
  /** Format 1 copied this from the thread. */
  readonly previous?: RunResult;
  readonly memories?: readonly string[];
  readonly attachments?: readonly AttachmentRecord[];
};

/** The loop's templates that are rendered once. */
export type Opening = { readonly instruction: string; readonly examples: string; readonly query?: string };

/** What holds for one turn alone. */
export type Directions = {
  readonly only?: readonly string[];
  readonly without?: readonly string[];
  readonly advice?: readonly string[];
  /** A fork's reply, which stands in for the model's. */
  readonly reply?: string;
  /** The rejected replies that stay in the prompt, because the run has signed reasoning. */
  readonly rejected?: readonly Rejected[];
};

/** What ops have asked of the guards since the turn began. */
export type GuardRequests = { readonly reflect?: ReflectionLevel; readonly verify?: boolean };

export type Meter = {
  /** This run's and its ended children's. */
  readonly usage: Usage;
  /** Time at work; kept only under a time budget. */
  readonly elapsedMs?: number;
  /** Which budget is spent, this run's or an ancestor's. */
  readonly spent?: 'tokens' | 'ms' | 'usd';
};

/** What replies and errors have shown of what a model takes. */
export type Window = {
  /** The server's count of tokens over our estimate. */
  readonly scale: number;
  /** Set once a server has refused a prompt as too long. */
  readonly tokens?: number;
  /** Where the server has cut a prompt instead. */
  readonly cutAt?: number;
  /** The server's counts are too low to be true, and the user has been told. */
  readonly miscounted?: true;
  /** Under `text`, the model has copied the prompt's markers in place of a reply, so it is now asked as under `schema`. */
  readonly copiesMarkers?: true;
  /** Why a file or a reply's reasoning isn't shown, by the model's name and a hash. The user has been told of each file. */
  readonly unshown?: Readonly<Record<string, string>>;
};

/** `call` is the index of the call that spawned it. */
export type Child = { readonly call: number } & (
  | { readonly start: RunStart }
  | { readonly result: RunResult; readonly handoff?: true }
);

export type ReflectionLevel = 'standard' | 'deep' | 'critical';

/** What any op may change. */
export type Changes = {
  /** A key set to `undefined` can't travel as JSON, so it is listed in `unset`. */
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

/** What came of a handler. */
export type CallResult =
  | OpEvent
  | { readonly type: 'handler.failed'; readonly feedback: string; readonly error: Failure; readonly isUnknown?: true }
  | { readonly type: 'stage.crashed'; readonly error: Failure };

/** `path` is the place of its run in the tree: what follows the root's id in that run's. A wait's `deadline` counts from 0. */
export type RecordedCall = Pick<Call, 'action' | 'args'> & {
  readonly loop: string;
  readonly path: string;
  readonly result: CallResult;
  /**
   * How the result's `vars` join the fork's. Format 2 lacks it, and has whole values. It is under the key `vars` so that an
   * export masks its keys as it masks theirs.
   */
  readonly merges?: { readonly vars: Merges };
};

/** By key: `true` appends to a list, an object merges key by key, and `false` removes the key. Any other key is set. */
export type Merges = { readonly [key: string]: boolean | Merges };

export type VerifiedAction = {
  /** In a fork whose effects are recorded, its handler may run, since a person has to approve it first. */
  readonly isNew?: true;
  /** As a person is shown them. A run of format 1 may lack them. */
  readonly params?: Json;
  /** Where the schema made more of them than JSON holds. */
  readonly instances?: readonly { readonly path: readonly string[]; readonly kind: 'date' | 'bigint' | 'other' }[];
  /** Opens once the guards have passed. */
  readonly approval?: Wait;
  /** Its params hold the answer. */
  readonly answers?: true;
  /** Its params hold a question to the user. */
  readonly asks?: true;
  /** The action guards' states before this call, which they get again at the gate. */
  readonly guardsBefore?: JsonObject;
  /** It has waited since it was checked, so it has to pass the gate. */
  readonly isStale?: true;
  /** Set if the flow names its action. A `named` call has yet to be `admitted`, which is the last thing before its handler. */
  readonly flow?: 'named' | 'admitted';
  /** Set while it is out of its batch to pass the gate: the call to go on with afterwards. */
  readonly resumeAt?: number;
};

/** `step` is the call's own, so that each has its own `stepId`. */
export type BatchCall = {
  readonly call: number;
  readonly step: number;
  readonly action: VerifiedAction;
  readonly result?: CallResult;
};

/** The results of calls that ran side by side. They apply one at a time, in the order of the calls. */
export type Backlog = {
  readonly calls: readonly BatchCall[];
  /** The call to go on with afterwards. */
  readonly next: number;
  /** The vars that earlier results have set, which a later one may not set again. */
  readonly patched: readonly string[];
};

/** Messages from `steer`. They are counted through the whole tree, so that a parent knows what a child has heard. */
export type Steering = {
  /** Those that this run's model hasn't seen. */
  readonly pending: readonly string[];
  readonly count: number;
  /** How many have reached a prompt, this run's or a descendant's. */
  readonly heard: number;
  /** How many have passed this run's input guards, if it has any. */
  readonly passed?: number;
};

export type LoopContext = RunStart & {
  /** Counts the stages done, so it names the current one in the same way after a resume. */
  readonly step: number;
  readonly iteration: number;
  readonly meter: Meter;
  readonly background: Background;
  readonly opening: Opening | null;
  readonly timeline: readonly TimelineEntry[];
  readonly history: History;
  /** The on-demand actions that have been loaded. */
  readonly loaded: readonly string[];
  readonly steering: Steering;
  readonly thisTurn: Directions;
  readonly nextTurn: Directions;
  /** Set while a turn has gone back for a steer that came before its request was sent. */
  readonly isTurnBegun?: boolean;
  readonly attempts: Attempts;
  readonly window: Window;
  readonly prompt: Prompt | null;
  readonly reply: ModelReply | null;
  /** How many of the last turn's calls are done with; so also the index of the call at work. */
  readonly call: number;
  /** The call at work, once verified. */
  readonly action: VerifiedAction | null;
  /** The calls that have been admitted to run side by side. */
  readonly batch: readonly BatchCall[];
  readonly backlog: Backlog | null;
  readonly requested: GuardRequests;
  /** The last turn in which a handler failed, or -1 if that failure asked for a reflection. */
  readonly failedIn?: number;
  /** Each guard's `state`, once it has changed. */
  readonly guards: JsonObject;
  /** The children of the latest `op.Spawn`, until they are joined. */
  readonly children: readonly Child[];
  readonly spawned: number;
  /** The runs below the children that have ended. */
  readonly spawnedBelow: number;
  readonly wait: Wait | null;
  /** What the latest wait was answered with. */
  readonly replied?: Replied & { readonly waitId: string };
  readonly held?: Held | null;
  /** The attachments that have yet to meet the input guards. */
  readonly unchecked?: readonly AttachmentNote[];
  readonly sources?: readonly Source[];
  /** The loop's flow, as this run last saw it. */
  readonly flow?: FlowSnapshot;
  /** `step` is that of the stage which it tells of. */
  readonly flowLead?: FlowLead & { readonly step: number };
  /** The session adds this to each step that it stores. The chart never reads it. */
  readonly flows?: TreeFlows;
  /** In a root that was cancelled: what had streamed by then. */
  readonly shown?: Shown;
  /** The user's message that an input guard has ended a run on: 0 for the input, or else the number of the steer. */
  readonly refused?: number;
  readonly outcome: Outcome | null;
  /** What the `when` or `track` of the guard that is due has thrown. The guard's own state reports it. */
  readonly guardError?: Failure;
  /** The `finalize` hooks have left callbacks. */
  readonly hasDeferred?: true;
};

export function startingContext(start: RunStart): LoopContext {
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
    // A restored context is a start too.
    ...start,
  };
}

export function stepIdOf({ run, step }: LoopContext): string {
  return `${run.id}:${step}`;
}

export function isAtLimit({ meter, iteration, run }: LoopContext): boolean {
  return meter.spent !== undefined || iteration >= run.settings.maxIterations;
}

/** Whether the user reads this run's words as the assistant's. Formats 1 and 2 didn't keep `isBackstage`. */
export function hasFloor({
  parentId,
  handoff,
  isBackstage,
}: Pick<RunFacts, 'parentId' | 'handoff' | 'isBackstage'>): boolean {
  return !parentId || (handoff === true && !isBackstage);
}

/** The children that have yet to end. */
export function pendingChildren({ children }: Pick<LoopContext, 'children'>): RunStart[] {
  return children.flatMap((child) => ('start' in child ? child.start : []));
}

export function resultOf(context: LoopContext, outcome: Outcome | null = context.outcome): RunResult {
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
