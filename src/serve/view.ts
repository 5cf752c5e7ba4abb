import type { Json, JsonObject } from '../../machines/json.js';
import type { Phase } from '../../machines/loop/position.js';
import type { RunResult, Usage } from '../../machines/outcome.js';
import type { Run } from '../run/run.js';
import type { OpenWait } from '../run/session/waits.js';

export type ViewedResult<Vars = JsonObject, Output = Json> = Omit<RunResult<Vars, Output>, 'usage'> & {
  readonly usage?: Usage;
};

export type ViewedStream = {
  readonly streamId: string;
  readonly nodeId: string;
  readonly runId: string;
  /** 0 for the root's. */
  readonly depth: number;
  readonly contentType?: string;
  readonly text: string;
  readonly done: boolean;
};

/** What a screen shows of a run. */
export type RunView<Vars = JsonObject, Output = Json> = {
  /** Where the root is in the chart. */
  readonly state?: Phase;
  readonly iteration: number;
  readonly vars?: Vars;
  /** The latest `emit.status`. */
  readonly statusText?: string;
  /** In the order they began, without the discarded ones. */
  readonly streams: readonly ViewedStream[];
  readonly waits: readonly OpenWait[];
  readonly result?: ViewedResult<Vars, Output>;
};

export const emptyView: RunView = { iteration: 0, streams: [], waits: [] };

/** What a run can tell of itself without its events. */
export function viewOf(run: Run): RunView {
  const { vars, iteration } = run.actor.getSnapshot().context;
  return { iteration, vars, streams: [], waits: run.waits };
}
