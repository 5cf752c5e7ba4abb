import type { Context } from '@temporalio/activity';
import * as sdk from '@temporalio/activity';
import { isOp } from '../../../machines/loop/events.js';
import { addUsage } from '../../../machines/outcome.js';
import { onAbort } from '../../define/abort.js';
import type { EventBody } from '../../define/events.js';
import type { TemporalClient } from './connection.js';
import { Inquiry } from './inquiry.js';
import { LiveEvents } from './live-events.js';
import { countPages, PAGE_CHARS, type PageTicket, type Payload, slicePage, unpackPayload } from './payload.js';
import {
  ACTIVITY,
  type CheckTask,
  type EarlyEvents,
  QUERY,
  type RecordTask,
  SIGNAL,
  type StageReport,
  type StageTask,
  type TaskResult,
} from './protocol.js';
import { compactReport, performStages } from './report.js';
import type { WorkerRuns } from './worker-runs.js';

/** A cancel reaches an activity as the reply to a heartbeat. */
export const HEARTBEAT_MS = 1_000;
/** The most that one activity may return, since Temporal ends a workflow whose history passes 50 MB. */
const MAX_REPORT_BYTES = 10_000_000;

export type Activities = Readonly<Record<string, (...args: never[]) => Promise<unknown>>>;

export function createActivities(runs: WorkerRuns): Activities {
  async function stage(payload: Payload<StageTask>): Promise<Payload<TaskResult>> {
    const activity = sdk.Context.current();
    const { client, info } = activity;
    const heart = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
    try {
      const task = await unpackPayload(payload, fetchPage);
      const signal = task.stage === 'finalize' ? createFinalizeSignal(activity, task) : activity.cancellationSignal;
      const perform = await runs.createPerformer(task, activity.cancellationSignal);
      if (!perform) return { value: { attempt: info.attempt, early: [], reports: [] } };
      const { workflowId = '', runId } = info.workflowExecution ?? {};
      const tell = (index: number, events: EventBody[]): Promise<void> =>
        client.workflow
          .getHandle(workflowId, runId)
          .signal<[EarlyEvents]>(SIGNAL.events, { call: task.call, attempt: info.attempt, index, events });
      const live = task.unstored && runs.store && new LiveEvents(runs.store, task.root.id, tell);
      // An earlier attempt may have been cut off anywhere, so a handler that isn't idempotent doesn't run again.
      const reports = await performStages(perform, task, { signal, cutOffs: info.attempt - 1, live });
      const [report, ...later] = reports as [StageReport];
      // The result of an aborted stage is thrown away, except for `finalize`, and for a handler that still returned an
      // op and so has done its work.
      const stands = task.stage === 'finalize' || (task.stage === 'handle' && 'event' in report && isOp(report.event));
      if (!stands) signal.throwIfAborted();
      const early = live?.batches ?? [];
      return await send(
        { attempt: info.attempt, early, reports: [compactReport(report, task), ...later] },
        task,
        activity,
      );
    } finally {
      clearInterval(heart);
    }
  }
  return {
    [ACTIVITY.stage]: stage,
    [ACTIVITY.page]: fetchPage,
    [ACTIVITY.guards]: async () => runs.guards.map(({ ref }) => ref),
    [ACTIVITY.check]: async (payload: Payload<CheckTask>) => runs.findRefusal(await unpackPayload(payload, fetchPage)),
    [ACTIVITY.record]: async (payload: Payload<RecordTask>) => runs.record(await unpackPayload(payload, fetchPage)),
  };
}

export function currentClient(): TemporalClient {
  return sdk.Context.current().client;
}

/**
 * Fetches one page of a large payload. It waits for a busy workflow rather than fail, since a handler that isn't
 * idempotent has only one attempt.
 */
function fetchPage({ execution, ticket }: PageTicket, index: number): Promise<string> {
  const { client, info, cancellationSignal } = sdk.Context.current();
  const inquiry = new Inquiry(client, info.workflowExecution?.workflowId ?? '', cancellationSignal);
  return inquiry.ask(QUERY.page, [ticket, index], execution);
}

/** Returns the signal for `finalize`. It aborts when the run is cancelled, but not when the worker only shuts down. */
function createFinalizeSignal(activity: Context, { isCancelled }: StageTask): AbortSignal {
  const controller = new AbortController();
  if (isCancelled) controller.abort();
  onAbort(activity.cancellationSignal, () => activity.cancellationDetails?.workerShutdown || controller.abort());
  return controller.signal;
}

async function send(result: TaskResult, { stage }: StageTask, { client, info }: Context): Promise<Payload<TaskResult>> {
  const text = JSON.stringify(result);
  if (text.length <= PAGE_CHARS) return { value: result };
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_REPORT_BYTES) {
    const message = `The stage "${stage}" gave ${(bytes / 1e6).toFixed(1)} MB of vars, results and events. On Temporal a stage may give ${MAX_REPORT_BYTES / 1e6} MB: keep large data elsewhere, and pass on a reference.`;
    const usage = result.reports.map(({ usage }) => usage).reduce(addUsage);
    return {
      value: { ...result, early: [], reports: [{ events: [], usage, failure: { name: 'RangeError', message } }] },
    };
  }
  const { workflowId = '', runId: execution = '' } = info.workflowExecution ?? {};
  const claim = { execution, ticket: `${info.activityId}.${info.attempt}`, pages: countPages(text) };
  const handle = client.workflow.getHandle(workflowId, execution);
  // A cancel aborts the activity's client too, so the pages are sent under a signal that never aborts.
  await client.withAbortSignal(new AbortController().signal, async () => {
    for (let index = 0; index < claim.pages; index++)
      await handle.signal(SIGNAL.page, claim.ticket, index, slicePage(text, index));
  });
  return claim;
}
