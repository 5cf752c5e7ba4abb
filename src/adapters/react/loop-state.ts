import type { Json, JsonObject } from '../../../machines/json.js';
import type { Failure, Status } from '../../../machines/outcome.js';
import { ANSWER_NODE } from '../../define/events.js';
import { emptyView, type RunView } from '../../serve/view.js';

/** The state of the run that `useLoop` follows. */
export type LoopState<Vars = JsonObject, Output = Json> = RunView<Vars, Output> & {
  /**
   * Is `idle` before a run starts, `waiting` while a wait is open, and otherwise `running`. Once the run has ended, it
   * is the result's status.
   */
  readonly status: 'idle' | 'running' | 'waiting' | Status;
  /** The root run's answer, as far as it has streamed. */
  readonly answer: string;
  /** Says why the run failed or couldn't start, or why the latest `cancel`, `steer` or `respond` was refused. */
  readonly error?: Failure;
  /** Is true while the connection to a remote run is down and is being tried again. */
  readonly reconnecting: boolean;
};

export const idle: LoopState = { ...emptyView, status: 'idle', answer: '', reconnecting: false };

export function toLoopState(view: RunView): LoopState {
  const { result, waits, streams } = view;
  const answers = streams.filter(({ nodeId, depth }) => nodeId === ANSWER_NODE && depth === 0);
  return {
    ...view,
    status: result?.status ?? (waits.length > 0 ? 'waiting' : 'running'),
    answer: result?.answer ?? answers.map(({ text }) => text).join(''),
    error: result?.error,
    reconnecting: false,
  };
}
