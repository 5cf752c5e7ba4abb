// Does a stage's work, and gathers all that came of it, since an activity answers only once.
import { checkpointAfter } from '../../../machines/loop/checkpoint.js';
import type { LoopEvent } from '../../../machines/loop/events.js';
import { addUsage, allowanceAfter, noUsage, spentKindOf } from '../../../machines/outcome.js';
import type { EventBody } from '../../define/events.js';
import { failureOf } from '../../define/json/failure.js';
import { pushJoined } from '../../define/text-stream.js';
import { type Perform, type StageIO, stageOf, type WorkerStage } from '../../states/work/perform.js';
import { diff } from '../../store/delta.js';
import { isEnded } from '../../store/steps.js';
import { lastPromptEvent, type StageReport, type StageTask } from './protocol.js';
import { responseOf } from './response.js';

type Attempt = Pick<StageIO, 'signal' | 'resumed'>;

/** The callbacks that `finalize` hooks defer can't move to another worker, so a run's whole ending is one activity. */
export async function reportsOf(perform: Perform, first: StageTask, attempt: Attempt): Promise<StageReport[]> {
  const reports: StageReport[] = [];
  for (let task = first, phase: string = first.stage; ; ) {
    const report = await reportOf(perform, task, attempt);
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
  attempt: Attempt,
): Promise<StageReport> {
  const events: EventBody[] = [];
  let usage = noUsage;
  const io: StageIO = {
    ...attempt,
    response: response && responseOf(response),
    emit: (event) => pushJoined(events, event),
    spend(spent) {
      usage = addUsage(usage, spent);
    },
    isOverBudget: () => spentKindOf(allowanceAfter(allowance, usage)) !== undefined,
  };
  let event: LoopEvent;
  try {
    event = await perform(stage, context, io);
  } catch (thrown) {
    return { events, usage, failure: failureOf(thrown) };
  }
  return event.type === 'prompt.ready'
    ? { events, usage, changes: diff(lastPromptEvent(context), event) }
    : { events, usage, event };
}
