// Does a stage's work, and gathers all that came of it, since an activity answers only once.
import { checkpointAfter } from '../../../machines/loop/checkpoint.js';
import { addUsage, allowanceAfter, noUsage, spentKindOf } from '../../../machines/outcome.js';
import type { EventBody } from '../../define/events.js';
import { failureOf } from '../../define/json/failure.js';
import { pushJoined } from '../../define/text-stream.js';
import { type Perform, type StageIO, stageOf, type WorkerStage } from '../../states/work/perform.js';
import { diff } from '../../store/delta.js';
import { isEnded } from '../../store/steps.js';
import type { LiveEvents } from './live-events.js';
import { likelyEvent, type StageReport, type StageTask } from './protocol.js';
import { responseOf } from './response.js';

type Attempt = Pick<StageIO, 'signal' | 'resumed'> & { readonly live?: LiveEvents };

/** The callbacks that `finalize` hooks defer can't move to another worker, so a run's whole ending is one activity. */
export async function reportsOf(perform: Perform, first: StageTask, attempt: Attempt): Promise<StageReport[]> {
  const reports: StageReport[] = [];
  for (let task = first, phase: string = first.stage; ; ) {
    const report = await reportOf(perform, task, task === first ? attempt : { ...attempt, live: undefined });
    reports.push(report);
    if (first.stage !== 'finalize' || !('event' in report)) return reports;
    const next = checkpointAfter({ phase, context: task.context }, report.event);
    if (isEnded(next.phase)) return reports;
    const allowance = allowanceAfter(task.allowance, report.usage);
    task = { ...task, stage: stageOf(next) as WorkerStage, context: next.context, allowance };
    phase = next.phase;
  }
}

async function reportOf(
  perform: Perform,
  { stage, context, response, allowance }: StageTask,
  { live, ...attempt }: Attempt,
): Promise<StageReport> {
  const events: EventBody[] = [];
  let usage = noUsage;
  const io: StageIO = {
    ...attempt,
    response: response && responseOf(response),
    emit: (event) => (live ? live.add(events, event) : pushJoined(events, event)),
    spend(spent) {
      usage = addUsage(usage, spent);
    },
    isOverBudget: () => spentKindOf(allowanceAfter(allowance, usage)) !== undefined,
  };
  try {
    const event = await perform(stage, context, io);
    return { events, usage, event };
  } catch (thrown) {
    return { events, usage, failure: failureOf(thrown) };
  } finally {
    await live?.close();
  }
}

export function compacted(report: StageReport, { stage, context }: StageTask): StageReport {
  if (!('event' in report) || (report.event.type !== 'prompt.ready' && !('vars' in report.event))) return report;
  const { event, ...rest } = report;
  return { ...rest, changes: diff(likelyEvent(stage, context), event) };
}
