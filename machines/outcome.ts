import type { FlowState, WithFlow } from './flow.js';
import type { Json, JsonObject } from './json.js';

/** How a run ended. Its `reason` says why. */
export type Status = 'completed' | 'failed' | 'cancelled';

/**
 * Why a run ended. A guard may also give a name of its own.
 *
 * - `exit` or `fail`: an op said so. Bad run options or vars are a `fail` too.
 * - `max_iterations`, `budget` or `spin`: a limit stopped the run.
 * - `guard`: a guard failed the run, or withheld its answer.
 * - `bad_replies`: the model gave nothing usable.
 * - `model_error`: the model couldn't be reached, or the prompt didn't fit its context.
 * - `refused`: the model, or a content filter, declined.
 * - `hook_error`: a hook, guard or template threw, or your code returned an op that isn't valid.
 * - `cancelled`: the run was cancelled.
 * - `store_error` or `detached`: this process let go of the run, with no `finalize`. A stored run can be resumed.
 */
export type Reason =
  | 'exit'
  | 'fail'
  | 'max_iterations'
  | 'budget'
  | 'spin'
  | 'bad_replies'
  | 'model_error'
  | 'refused'
  | 'cancelled'
  | 'hook_error'
  | 'guard'
  // With these two the run has not ended: this process let go of it, and it can be resumed.
  | 'store_error'
  | 'detached'
  // A guard's own `reason`.
  | (string & {});

/** Whether this reason means that a limit stopped the run before it had finished. */
export function isLimit(reason: Reason): boolean {
  return reason === 'max_iterations' || reason === 'budget' || reason === 'spin';
}

/** An error as plain JSON, so that it can be stored and sent. */
export type Failure = {
  /** The kind of error, such as `TypeError`. */
  readonly name: string;
  /** Says what went wrong. */
  readonly message: string;
};

/** The tokens that were spent, and what they cost. */
export type Usage = {
  /** The tokens in prompts, including `cached` and `cacheWrite`. */
  readonly input: number;
  /** The tokens in replies. */
  readonly output: number;
  /** The input tokens that were read from the provider's cache. */
  readonly cached: number;
  /** The input tokens that were written to the provider's cache. It is missing if there were none. */
  readonly cacheWrite?: number;
  /**
   * The cost in dollars, by each model's `price`. It includes failed attempts that had begun to reply, but no fees for
   * a provider's own tools. It is missing if no model had a price.
   */
  readonly usd?: number;
  /** Set when `usd` leaves out the calls of a model that has no price. */
  readonly unpriced?: true;
  /** Set when some of the tokens are estimates, because a server reported no count. */
  readonly estimated?: true;
};

/** How a run ended, and with what answer. */
export type Outcome<Output = Json> = {
  /** Whether the run completed, failed or was cancelled. */
  readonly status: Status;
  /** Why the run ended. If `finalize` has completed a run that a limit stopped, this still names the limit. */
  readonly reason: Reason;
  /** The text for the user. It is missing if the run gave none, or a guard withheld it. */
  readonly answer?: string;
  /** Set if the answer was written from the run's internals, such as an error or the params of its calls. */
  readonly diagnostic?: true;
  /** The typed result, from the loop's `output` schema or from `op.Exit`. */
  readonly output?: Output;
  /** Why the run ended, in the words of its op's `note`. */
  readonly note?: string;
  /** What went wrong. A run that has completed may have this too, if a `finalize` hook threw. */
  readonly error?: Failure;
};

/** Something that a run has drawn on: a page that a provider's search found, or what `emit.reference` cited. */
export type Source = {
  /** Names the source for a reader. */
  readonly title: string;
  /** Where the source is. Only a URL that starts with `http://`, `https://` or `/` is kept. */
  readonly url?: string;
};

/** Returns the sources of both lists, each once. If the second adds nothing, it returns the first list itself. */
export function joinSources(known: readonly Source[], more: readonly Source[]): readonly Source[] {
  const byKey = new Map<string, Source>();
  for (const source of [...known, ...more]) if (!byKey.has(keyOfSource(source))) byKey.set(keyOfSource(source), source);
  return byKey.size === known.length ? known : [...byKey.values()];
}

export function keyOfSource({ title, url = title }: Source): string {
  return url;
}

/** What a run resolves to when it has ended. A run never throws, so check `status` first. */
export type RunResult<Vars = JsonObject, Output = Json, Flow = FlowState | undefined> = Outcome<Output> &
  WithFlow<Flow> & {
    /** The id of the run. */
    readonly runId: string;
    /** The name of its loop. */
    readonly loop: string;
    /** The vars as the run left them. */
    readonly vars: Vars;
    /** How many turns the run began. */
    readonly iterations: number;
    /** What the run spent, with its forge calls and its children. */
    readonly usage: Usage;
    /**
     * The sources of the run and its children, in the order in which they were cited. It is missing if there were none.
     */
    readonly sources?: readonly Source[];
  };

export const noUsage: Usage = { input: 0, output: 0, cached: 0 };

export function addUsage(a: Usage, b: Usage): Usage {
  const cacheWrite = (a.cacheWrite ?? 0) + (b.cacheWrite ?? 0);
  const isPriced = a.usd !== undefined || b.usd !== undefined;
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    cached: a.cached + b.cached,
    ...(cacheWrite > 0 && { cacheWrite }),
    // Rounding to a trillionth keeps floating-point noise out of sums of decimal prices.
    ...(isPriced && { usd: Math.round(((a.usd ?? 0) + (b.usd ?? 0)) * 1e12) / 1e12 }),
    ...(isPriced && (lacksPrice(a) || lacksPrice(b)) && { unpriced: true }),
    ...((a.estimated || b.estimated) && { estimated: true }),
  };
}

function lacksPrice({ input, output, usd, unpriced }: Usage): boolean {
  return unpriced ?? (usd === undefined && input + output > 0);
}

/** What may still be spent. A limit that the budget doesn't set is left out. */
export type Allowance = { readonly tokens?: number; readonly usd?: number };

export function subtractUsage({ tokens, usd }: Allowance, usage: Usage): Allowance {
  return {
    ...(tokens !== undefined && { tokens: tokens - usage.input - usage.output }),
    ...(usd !== undefined && { usd: usd - (usage.usd ?? 0) }),
  };
}

export function findSpentBudget({ tokens = 1, usd = 1 }: Allowance): keyof Allowance | undefined {
  if (tokens <= 0) return 'tokens';
  return usd <= 0 ? 'usd' : undefined;
}

export type Ending = Pick<Outcome, 'answer' | 'diagnostic' | 'output' | 'note'>;

/** Applies an op's answer, output and note to an outcome. A field that the op leaves out stays as it was. */
export function withEnding(outcome: Outcome, { answer, diagnostic, output, note }: Ending): Outcome {
  const { diagnostic: _earlier, ...undiagnosed } = outcome;
  return {
    ...(answer === undefined ? outcome : { ...undiagnosed, answer, ...(diagnostic && { diagnostic }) }),
    ...(output !== undefined && { output }),
    ...(note !== undefined && { note }),
  };
}

/** Returns a failed outcome, which keeps whatever answer the run already had. */
export function failOutcome(earlier: Outcome | null, reason: Reason, error: Failure): Outcome {
  return { ...earlier, status: 'failed', reason, error };
}
