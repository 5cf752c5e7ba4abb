// Does a stage's work, and gathers all that came of it, since an activity answers only once.
import type { LoopEvent } from '../../../machines/loop/events.js';
import { addUsage, noUsage } from '../../../machines/outcome.js';
import type { EventBody } from '../../define/events.js';
import { failureOf } from '../../define/json/failure.js';
import type { Perform, StageIO } from '../../states/work/perform.js';
import { diff } from '../../store/delta.js';
import { lastPromptEvent, type StageReport, type StageTask } from './protocol.js';
import { responseOf } from './response.js';

export async function reportOf(
  perform: Perform,
  { stage, context, response, tokensLeft = Number.POSITIVE_INFINITY }: StageTask,
  attempt: Pick<StageIO, 'signal' | 'resumed'>,
): Promise<StageReport> {
  const events: EventBody[] = [];
  let usage = noUsage;
  const io: StageIO = {
    ...attempt,
    response: response && responseOf(response),
    emit: (event) => gather(events, event),
    spend(spent) {
      usage = addUsage(usage, spent);
    },
    isOverBudget: () => usage.input + usage.output >= tokensLeft,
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

/** A stream's deltas arrive together, so they are one. */
function gather(events: EventBody[], event: EventBody): void {
  const last = events.at(-1);
  if (event.type === 'stream.delta' && last?.type === 'stream.delta' && last.streamId === event.streamId)
    events[events.length - 1] = { ...last, text: last.text + event.text };
  else events.push(event);
}
