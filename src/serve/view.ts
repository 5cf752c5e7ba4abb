import type { Json, JsonObject } from '../../machines/json.js';
import type { Phase } from '../../machines/loop/position.js';
import type { RunResult, Usage } from '../../machines/outcome.js';
import type { Run } from '../run/run.js';
import type { OpenWait } from '../run/session/waits.js';

/** A run's result as a page gets it. From a server, it has `usage` only if `expose.events` names `result`. */
export type ViewedResult<Vars = JsonObject, Output = Json> = Omit<RunResult<Vars, Output>, 'usage'> & {
  readonly usage?: Usage;
};

/** One stream of text in a run, with all that it has sent so far. */
export type ViewedStream = {
  /** The id that this stream's events carry. */
  readonly streamId: string;
  /** Says where the text belongs on a screen. The answer has `ANSWER_NODE`. */
  readonly nodeId: string;
  /** The id of the run that writes the stream, which may be a child. */
  readonly runId: string;
  /** How far that run is below the root, whose depth is 0. */
  readonly depth: number;
  /** The media type of the text, such as `text/markdown`. */
  readonly contentType?: string;
  /** The text that has arrived so far. */
  readonly text: string;
  /** Whether the stream has ended. */
  readonly done: boolean;
};

/** What a page needs to draw a run. It is built from the run's events. */
export type RunView<Vars = JsonObject, Output = Json> = {
  /** The state of the chart that the root run is in. A server sends it only if `expose.events` names `state`. */
  readonly state?: Phase;
  /** The number of the root run's current turn, which is 0 before the first. */
  readonly iteration: number;
  /** The root run's vars. A server sends only those that `expose.vars` names. */
  readonly vars?: Vars;
  /** The text of the latest `emit.status`. */
  readonly statusText?: string;
  /** The streams in the order in which they began. A discarded stream is removed. */
  readonly streams: readonly ViewedStream[];
  /** The open waits of the run and its children. */
  readonly waits: readonly OpenWait[];
  /** The result, once the run has ended. */
  readonly result?: ViewedResult<Vars, Output>;
};

export const emptyView: RunView = { iteration: 0, streams: [], waits: [] };

/** Builds a view from a local run's current state. It has no streams, since only events carry those. */
export function buildRunView(run: Run): RunView {
  const { vars, iteration } = run.actor.getSnapshot().context;
  return { iteration, vars, streams: [], waits: run.waits };
}
