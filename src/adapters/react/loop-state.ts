import type { Json, JsonObject } from '../../../machines/json.js';
import type { Failure, Status } from '../../../machines/outcome.js';
import { ANSWER_NODE } from '../../define/events.js';
import { emptyView, type RunView } from '../../serve/view.js';

export type LoopState<Vars = JsonObject, Output = Json> = RunView<Vars, Output> & {
  readonly status: 'idle' | 'running' | 'waiting' | Status;
  /** The root's answer so far. */
  readonly answer: string;
  /** Why the run couldn't start or failed, or why the latest control was refused. */
  readonly error?: Failure;
  /** A remote run's connection has dropped, and is being tried again. */
  readonly reconnecting: boolean;
};

export const idle: LoopState = { ...emptyView, status: 'idle', answer: '', reconnecting: false };

export function stateOf(view: RunView): LoopState {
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
