import { type Attempts, noAttempts } from '../attempts.js';
import { type GuardSettings, type GuardState, restingGuards } from '../guards/state.js';
import { emptyTurn, type History, type TimelineEntry } from '../history.js';
import type { Json, JsonObject } from '../json.js';
import { type Failure, noUsage, type Outcome, type RunResult, type Usage } from '../outcome.js';
import type { ModelReply, Prompt } from '../prompt.js';

export type Settings = GuardSettings & {
  readonly maxIterations: number;
  readonly maxAttempts: number;
  readonly budget: { readonly tokens?: number; readonly ms?: number };
  readonly concurrency: number;
  /** How many levels of children may still start below this run. */
  readonly maxDepth: number;
};

/** What is known of a run before it starts. It never changes. */
export type RunFacts = {
  readonly id: string;
  readonly loop: string;
  /** The names of the loops above this one, from the root down. */
  readonly ancestors: readonly string[];
  readonly parentId?: string;
  readonly input: string;
  readonly nonce: string;
  readonly settings: Settings;
  /** The kind of each var that the definition declared, to tell later whether it still fits. */
  readonly declaredVars: Readonly<Record<string, string | null>>;
  /** The vars that the caller or the parent set, so that a replay can tell them from defaults. */
  readonly givenVars?: readonly string[];
  readonly thread?: string;
  readonly memoryScope?: string;
  /** The caller's own notes on the run. */
  readonly meta?: JsonObject;
  /** Why the run may not start. */
  readonly refusal?: Failure;
};

export type RunStart = { readonly run: RunFacts; readonly vars: JsonObject; readonly options: JsonObject };

export type Exchange = { readonly input: string; readonly answer: string };

export type AttachmentRecord = { readonly name: string; readonly ref?: string; readonly sha256: string };

/** What a run finds when it starts. */
export type Background = {
  readonly conversation?: readonly Exchange[];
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
};

export type Wait = { readonly waitId: string; readonly deadline?: number } & (
  | { readonly kind: 'question'; readonly question: string }
  | { readonly kind: 'job'; readonly job: Json; readonly question?: string }
  | { readonly kind: 'approval'; readonly action: string; readonly params: Json }
);

export type Meter = {
  /** This run's and its ended children's. */
  readonly usage: Usage;
  /** Time at work; kept only under a time budget. */
  readonly elapsedMs?: number;
  /** Which budget is spent, this run's or an ancestor's. */
  readonly spent?: 'tokens' | 'ms';
};

/** What replies and errors have shown of the model's context window. */
export type Window = {
  /** The server's count of tokens over our estimate. */
  readonly scale: number;
  /** Set once a server has refused a prompt as too long. */
  readonly tokens?: number;
  readonly cutByServer?: true;
};

export type Child = { readonly seed: RunStart } | { readonly result: RunResult };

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
  /** What the user has said since the last prompt. */
  readonly steers: readonly string[];
  readonly thisTurn: Directions;
  readonly nextTurn: Directions;
  readonly attempts: Attempts;
  readonly window: Window;
  readonly prompt: Prompt | null;
  readonly reply: ModelReply | null;
  /** How many of the last turn's calls are done with; so also the index of the call at work. */
  readonly call: number;
  /** The call at work, once verified. Its `params` are left out when the schema made more of them than JSON holds. */
  readonly action: { readonly params?: Json; readonly repeatable?: true } | null;
  readonly guards: GuardState;
  /** The children of the latest `op.Spawn`, until they are joined. */
  readonly children: readonly Child[];
  readonly spawned: number;
  readonly wait: Wait | null;
  readonly outcome: Outcome | null;
};

export function startingContext(seed: RunStart): LoopContext {
  return {
    step: 0,
    iteration: 0,
    meter: { usage: noUsage },
    background: {},
    opening: null,
    timeline: [],
    history: [emptyTurn],
    loaded: [],
    steers: [],
    thisTurn: {},
    nextTurn: {},
    attempts: noAttempts,
    window: { scale: 1 },
    prompt: null,
    reply: null,
    call: 0,
    action: null,
    guards: restingGuards,
    children: [],
    spawned: 0,
    wait: null,
    outcome: null,
    // A restored context is a seed too.
    ...seed,
  };
}

export function stepIdOf({ run, step }: LoopContext): string {
  return `${run.id}:${step}`;
}

export function resultOf(context: LoopContext, outcome: Outcome | null = context.outcome): RunResult {
  const { run, vars, iteration, meter } = context;
  const ending = outcome ?? { status: 'cancelled', reason: 'cancelled' };
  return { ...ending, runId: run.id, loop: run.loop, vars, iterations: iteration, usage: meter.usage };
}
