import type { Context } from '@temporalio/activity';
import type { GuardRef } from '../../../machines/loop/context.js';
import { isOp } from '../../../machines/loop/events.js';
import { addUsage } from '../../../machines/outcome.js';
import { onAbort } from '../../define/abort.js';
import type { Perform } from '../../states/work/perform.js';
import { importPeer } from '../optional-peer.js';
import { Inquiry } from './inquiry.js';
import { type Claim, PAGE_CHARS, type Payload, pageCountOf, pageOf, unpack } from './payload.js';
import { ACTIVITY, QUERY, type RootRun, SIGNAL, type StageReport, type StageTask } from './protocol.js';
import { reportsOf } from './report.js';

const sdk = await importPeer(
  () => import('@temporalio/activity'),
  'loopchart/temporal',
  '@temporalio/client @temporalio/worker @temporalio/workflow @temporalio/activity',
);

/** A cancel reaches an activity as the reply to a heartbeat. */
export const HEARTBEAT_MS = 1_000;
/** Temporal ends a workflow whose history passes 50 MB. */
const MAX_REPORT_BYTES = 10_000_000;

export type Activities = Readonly<Record<string, (...args: never[]) => Promise<unknown>>>;

export function createActivities(
  performFor: (root: RootRun) => Promise<Perform>,
  guards: readonly GuardRef[],
): Activities {
  async function stage(payload: Payload<StageTask>): Promise<Payload<StageReport[]>> {
    const activity = sdk.Context.current();
    const heart = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
    try {
      const task = await unpack(payload, page);
      const signal = task.stage === 'finalize' ? cancelOf(activity, task) : activity.cancellationSignal;
      // An earlier attempt may have been cut off anywhere, so a handler that isn't idempotent doesn't run again.
      const reports = await reportsOf(await performFor(task.root), task, {
        signal,
        resumed: activity.info.attempt > 1,
      });
      const [report] = reports as [StageReport];
      // What an abort made of a stage is not its outcome. But a handler that still gave an op has done its work.
      const stands = task.stage === 'finalize' || (task.stage === 'handle' && 'event' in report && isOp(report.event));
      if (!stands) signal.throwIfAborted();
      return await send(reports, task, activity);
    } finally {
      clearInterval(heart);
    }
  }
  return { [ACTIVITY.stage]: stage, [ACTIVITY.page]: page, [ACTIVITY.guards]: async () => guards };
}

/** It waits for a busy workflow, since to fail would cost a handler its one attempt. */
function page({ execution, ticket }: Claim, index: number): Promise<string> {
  const { client, info, cancellationSignal } = sdk.Context.current();
  const inquiry = new Inquiry(client, info.workflowExecution?.workflowId ?? '', cancellationSignal);
  return inquiry.ask(QUERY.page, [ticket, index], execution);
}

/** A worker that shuts down lets `finalize` take its time, since the run wasn't cancelled. */
function cancelOf(activity: Context, { isCancelled }: StageTask): AbortSignal {
  const controller = new AbortController();
  if (isCancelled) controller.abort();
  onAbort(activity.cancellationSignal, () => activity.cancellationDetails?.workerShutdown || controller.abort());
  return controller.signal;
}

async function send(
  reports: StageReport[],
  { stage }: StageTask,
  { client, info }: Context,
): Promise<Payload<StageReport[]>> {
  const text = JSON.stringify(reports);
  if (text.length <= PAGE_CHARS) return { value: reports };
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_REPORT_BYTES) {
    const message = `The stage "${stage}" gave ${(bytes / 1e6).toFixed(1)} MB of vars, results and events. On Temporal a stage may give ${MAX_REPORT_BYTES / 1e6} MB: keep large data elsewhere, and pass on a reference.`;
    return {
      value: [
        {
          events: [],
          usage: reports.map(({ usage }) => usage).reduce(addUsage),
          failure: { name: 'RangeError', message },
        },
      ],
    };
  }
  const { workflowId = '', runId: execution = '' } = info.workflowExecution ?? {};
  const claim = { execution, ticket: `${info.activityId}.${info.attempt}`, pages: pageCountOf(text) };
  const handle = client.workflow.getHandle(workflowId, execution);
  // The activity's client is aborted with it, yet a report that stands has to arrive.
  await client.withAbortSignal(new AbortController().signal, async () => {
    for (let index = 0; index < claim.pages; index++)
      await handle.signal(SIGNAL.page, claim.ticket, index, pageOf(text, index));
  });
  return claim;
}
