// Does a stage's work, and gathers all that came of it, since an activity answers only once.
import { computeNextTask } from '../../../machines/loop/checkpoint.js';
import { addUsage, findSpentBudget, noUsage, subtractUsage } from '../../../machines/outcome.js';
import type { EventBody } from '../../define/events.js';
import { toFailure } from '../../define/json/failure.js';
import { pushJoined } from '../../define/text-stream.js';
import type { Perform, StageIO, WorkerTask } from '../../states/work/perform.js';
import { diff } from '../../store/delta.js';
import { isEnded } from '../../store/steps.js';
import type { LiveEvents } from './live-events.js';
import { predictEvent, type StageReport, type StageTask } from './protocol.js';
import { decodeResponse } from './response.js';

type Attempt = Pick<StageIO, 'signal' | 'cutOffs'> & { readonly live?: LiveEvents };

/**
 * Does a stage, and in the same activity asks which guard is due next, which saves a round trip. From `finalize` on it
 * does all the remaining stages, since the callbacks that a hook defers can't move to another worker.
 */
export async function performStages(perform: Perform, first: StageTask, attempt: Attempt): Promise<StageReport[]> {
  const reports: StageReport[] = [];
  for (let task = first; ; ) {
    const report = await performStage(
      perform,
      task,
      task === first ? attempt : { ...attempt, cutOffs: 0, live: undefined },
    );
    reports.push(report);
    if (!('event' in report)) return reports;
    const next = computeNextTask(task, report.event) as WorkerTask;
    if (first.stage === 'finalize' ? isEnded(next.stage) : next.stage !== 'due') return reports;
    task = {
      ...task,
      post: undefined,
      flow: undefined,
      ...next,
      allowance: subtractUsage(task.allowance, report.usage),
    };
  }
}

async function performStage(
  perform: Perform,
  { response, allowance, ...task }: StageTask,
  { live, ...attempt }: Attempt,
): Promise<StageReport> {
  const events: EventBody[] = [];
  let usage = noUsage;
  const io: StageIO = {
    ...attempt,
    response: response && decodeResponse(response),
    emit: (event) => (live ? live.add(events, event) : pushJoined(events, event)),
    spend(spent) {
      usage = addUsage(usage, spent);
    },
    isOverBudget: () => findSpentBudget(subtractUsage(allowance, usage)) !== undefined,
  };
  try {
    const event = await perform(task, io);
    return { events, usage, event };
  } catch (thrown) {
    return { events, usage, failure: toFailure(thrown) };
  } finally {
    await live?.close();
  }
}

export function compactReport(report: StageReport, { stage, context }: StageTask): StageReport {
  if (!('event' in report) || (report.event.type !== 'prompt.ready' && !('vars' in report.event))) return report;
  const { event, ...rest } = report;
  return { ...rest, changes: diff(predictEvent(stage, context), event) };
}
