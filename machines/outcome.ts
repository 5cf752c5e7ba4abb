import type { FlowState, WithFlow } from './flow.js';
import type { Json, JsonObject } from './json.js';

export type Status = 'completed' | 'failed' | 'cancelled';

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

/** Whether a run that ends so was only stopped before it had finished. */
export function isLimit(reason: Reason): boolean {
  return reason === 'max_iterations' || reason === 'budget' || reason === 'spin';
}

export type Failure = { readonly name: string; readonly message: string };

/** Tokens, and what they cost. */
export type Usage = {
  /** Includes `cached` and `cacheWrite`. */
  readonly input: number;
  readonly output: number;
  /** Read from the provider's cache. */
  readonly cached: number;
  /** Written to it. Unset if there were none. */
  readonly cacheWrite?: number;
  /** Dollars, by each model's `price`, with failed attempts that had begun to reply. Unset if no model had one. */
  readonly usd?: number;
  /** Set when `usd` leaves out the calls of a model that has no price. */
  readonly unpriced?: true;
  /** Set once any call's server reported no count. */
  readonly estimated?: true;
};

export type Outcome<Output = Json> = {
  readonly status: Status;
  /** Why it ended. It stays `max_iterations`, `budget` or `spin` when `finalize` has forgiven that. */
  readonly reason: Reason;
  readonly answer?: string;
  /** The engine wrote the answer from the run's internals, such as an error or the steps' params. */
  readonly diagnostic?: true;
  /** The typed result, from the loop's `output` schema or from `op.Exit`. */
  readonly output?: Output;
  /** Why the loop ended, as its op put it. */
  readonly note?: string;
  readonly error?: Failure;
};

/** Something that a run has drawn on: a page that a provider's search found, or what `emit.reference` cited. */
export type Source = { readonly title: string; readonly url?: string };

/** Gives the sources of both lists, each once. It is the first list itself if the second adds nothing. */
export function joinSources(known: readonly Source[], more: readonly Source[]): readonly Source[] {
  const byKey = new Map<string, Source>();
  for (const source of [...known, ...more]) if (!byKey.has(keyOfSource(source))) byKey.set(keyOfSource(source), source);
  return byKey.size === known.length ? known : [...byKey.values()];
}

export function keyOfSource({ title, url = title }: Source): string {
  return url;
}

export type RunResult<Vars = JsonObject, Output = Json, Flow = FlowState | undefined> = Outcome<Output> &
  WithFlow<Flow> & {
    readonly runId: string;
    readonly loop: string;
    readonly vars: Vars;
    readonly iterations: number;
    readonly usage: Usage;
    /** Its own and its children's, in the order in which they came. Unset if there were none. */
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
    // To a trillionth, so that sums of decimal prices stay decimal.
    ...(isPriced && { usd: Math.round(((a.usd ?? 0) + (b.usd ?? 0)) * 1e12) / 1e12 }),
    ...(isPriced && (lacksPrice(a) || lacksPrice(b)) && { unpriced: true }),
    ...((a.estimated || b.estimated) && { estimated: true }),
  };
}

function lacksPrice({ input, output, usd, unpriced }: Usage): boolean {
  return unpriced ?? (usd === undefined && input + output > 0);
}

/** What may still be spent. A kind that has no budget is left out. */
export type Allowance = { readonly tokens?: number; readonly usd?: number };

export function allowanceAfter({ tokens, usd }: Allowance, usage: Usage): Allowance {
  return {
    ...(tokens !== undefined && { tokens: tokens - usage.input - usage.output }),
    ...(usd !== undefined && { usd: usd - (usage.usd ?? 0) }),
  };
}

export function spentKindOf({ tokens = 1, usd = 1 }: Allowance): keyof Allowance | undefined {
  if (tokens <= 0) return 'tokens';
  return usd <= 0 ? 'usd' : undefined;
}

export type Ending = Pick<Outcome, 'answer' | 'diagnostic' | 'output' | 'note'>;

/** What the ending leaves out stays as it was. */
export function withEnding(outcome: Outcome, { answer, diagnostic, output, note }: Ending): Outcome {
  const { diagnostic: _earlier, ...undiagnosed } = outcome;
  return {
    ...(answer === undefined ? outcome : { ...undiagnosed, answer, ...(diagnostic && { diagnostic }) }),
    ...(output !== undefined && { output }),
    ...(note !== undefined && { note }),
  };
}

/** A failure that keeps whatever answer the run already had. */
export function failed(earlier: Outcome | null, reason: Reason, error: Failure): Outcome {
  return { ...earlier, status: 'failed', reason, error };
}
