// The workflow: a session whose stages are activities. This module runs in Temporal's sandbox.

import {
  CancellationScope,
  condition,
  continueAsNew,
  defineQuery,
  scheduleActivity,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { GuardRef, RunStart } from '../../../../machines/loop/context.js';
import type { Allowance, RunResult } from '../../../../machines/outcome.js';
import type { RunEvent } from '../../../define/events.js';
import { Session } from '../../../run/session/session.js';
import type { Checkpoint } from '../../../store/steps.js';
import { type PageTicket, type Payload, unpackPayload } from '../payload.js';
import { ACTIVITY, buildFirstCheckpoint, type Handover, type Progress, QUERY, type Start } from '../protocol.js';
import { Commands } from './commands.js';
import { EventLog } from './event-log.js';
import { HistoryLimit } from './history-limit.js';
import { LargePayloads } from './large-payloads.js';
import { Mirror } from './mirror.js';
import { SizeLimit } from './size-limit.js';
import { StageActivities } from './stage-activities.js';
import { makeClearingHarmless } from './timers.js';

const PAGE_TIMEOUT_MS = 60_000;

/**
 * The Temporal workflow that carries out a run and its children. Don't call it yourself: re-export it from your own
 * workflow module, and start runs with `createTemporalRuntime`.
 *
 * The chart is workflow code, so put a new version of loopchart on a new task queue, or use Temporal's worker
 * versioning.
 */
export function loopchartRun(input: Start): Promise<Payload<RunResult>> {
  makeClearingHarmless();
  // A cancel of the workflow only sends the chart its `cancel` event, since `finalize` still has work to do.
  const { cancelRequested } = CancellationScope.current();
  return CancellationScope.nonCancellable(() => execute(input, cancelRequested));
}

async function execute(input: Start, cancelRequested: Promise<never>): Promise<Payload<RunResult>> {
  const { limits } = input;
  const payloads = new LargePayloads();
  const commands = new Commands();
  const log = new EventLog(payloads, 'start' in input ? 0 : input.seq);
  let live: Session | undefined;
  let mirror: Mirror | undefined;
  let result: RunResult | undefined;
  setHandler(
    defineQuery<Progress, [number | null]>(QUERY.progress),
    (since): Progress => ({
      first: log.first,
      next: log.next,
      previous: 'start' in input ? undefined : input.previous,
      events: since === null ? [] : log.readSince(since),
      waits: (since === null && live?.waits.open) || [],
      status: result
        ? 'ended'
        : !live
          ? 'restoring'
          : live.isParked && (mirror?.isUpToDate ?? true)
            ? 'waiting'
            : 'running',
    }),
  );

  const { checkpoints, verdicts }: Handover =
    'start' in input ? { checkpoints: [], verdicts: [] } : await unpackPayload(input.handover, fetchPage);
  const root: RunStart =
    'start' in input ? await withWorkersGuards(input.start) : (checkpoints[0] as Checkpoint).context;
  const { id, loop, meta, thread } = root.run;
  const rootRun = { id, loop, meta, thread };
  // The client has stored a run's first step.
  const stored = 'start' in input ? [buildFirstCheckpoint(input.start)] : checkpoints;
  mirror = input.mirrored && new Mirror(payloads, rootRun, input.mirrored, stored);
  const sizeLimit = new SizeLimit(() => session.standing);
  const activities = new StageActivities({ payloads, limits, root: rootRun, mirror, sizeLimit });
  const session: Session = new Session({
    root,
    checkpoints,
    perform: (task, io) => activities.perform(task, io, allowanceOf(task.context.run.id)),
  });
  const allowanceOf = (id: string): Allowance =>
    session.live.find(({ context }) => context.run.id === id)?.computeAllowance() ?? { tokens: 0 };
  const historyLimit = new HistoryLimit(limits.historyLength, () => log.next > log.first || commands.count > 0);
  log.takeOver(checkpoints);
  const event = (emitted: RunEvent): void => {
    const numbered = log.add(emitted);
    if (numbered) mirror?.note(numbered);
  };
  session.publisher.watchers.push({ event }, ...(mirror ? [mirror] : []), historyLimit);
  void session.result.then((ended) => {
    result = ended;
  });
  session.start();
  live = session;
  cancelRequested.catch(() => {
    historyLimit.switchOff();
    session.cancel();
  });
  // Steering has to reach the children, which come back a moment after their parent.
  await condition(() => session.live.length >= checkpoints.length || log.next > log.first);
  commands.open({ session, activities, mirror }, verdicts);

  const mayHandOver = (): boolean =>
    historyLimit.isDue &&
    (mirror?.isUpToDate ?? true) &&
    activities.busy === 0 &&
    !session.waits.anyIsOver &&
    historyLimit.isStill(session.standing);
  await condition(() => commands.pending.size === 0 && (result !== undefined || mayHandOver()));
  if (result) return payloads.pack(result);
  const handover = payloads.pack<Handover>({ checkpoints: session.standing, verdicts: commands.latest });
  return continueAsNew({
    limits,
    mirrored: mirror?.position,
    handover,
    previous: workflowInfo().runId,
    seq: log.next,
  } satisfies Start);
}

/**
 * Adds the guards that the workers have for every loop. The chart is built from its guards, and the client doesn't know
 * these.
 */
async function withWorkersGuards({ run, ...start }: RunStart): Promise<RunStart> {
  const shared = await scheduleActivity<GuardRef[]>(ACTIVITY.guards, [], { startToCloseTimeout: PAGE_TIMEOUT_MS });
  const own = run.guards.filter(({ name }) => !shared.some((guard) => guard.name === name));
  return { ...start, run: { ...run, guards: [...shared, ...own] } };
}

function fetchPage(claim: PageTicket, index: number): Promise<string> {
  return scheduleActivity(ACTIVITY.page, [claim, index], { startToCloseTimeout: PAGE_TIMEOUT_MS });
}
