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

/** Tokens. `input` includes `cached`. `estimated` is set once any call's server reported no count. */
export type Usage = {
  readonly input: number;
  readonly output: number;
  readonly cached: number;
  readonly estimated?: true;
};

export type Outcome<Output = Json> = {
  readonly status: Status;
  readonly reason: Reason;
  readonly answer?: string;
  /** The engine wrote the answer from the run's internals, such as an error or the steps' params. */
  readonly diagnostic?: true;
  readonly output?: Output;
  readonly note?: string;
  readonly error?: Failure;
};

export type RunResult<Vars = JsonObject, Output = Json> = Outcome<Output> & {
  readonly runId: string;
  readonly loop: string;
  readonly vars: Vars;
  readonly iterations: number;
  readonly usage: Usage;
};

export const noUsage: Usage = { input: 0, output: 0, cached: 0 };

export function addUsage(a: Usage, b: Usage): Usage {
  const sum = { input: a.input + b.input, output: a.output + b.output, cached: a.cached + b.cached };
  return a.estimated || b.estimated ? { ...sum, estimated: true } : sum;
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
