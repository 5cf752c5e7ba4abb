// Does one recorded stage again, with today's code.
import { feedbackOf, lastTurn } from '../../../machines/history.js';
import { contextOfCall } from '../../../machines/loop/batch.js';
import { checkpointAfter } from '../../../machines/loop/checkpoint.js';
import type { BatchCall, CallResult } from '../../../machines/loop/context.js';
import type { LoopEvent } from '../../../machines/loop/events.js';
import { failureOf } from '../../define/json/failure.js';
import { textOf } from '../../model/prompt/text.js';
import type { Resources } from '../../states/work/env.js';
import { crashEventOf, type Perform, type StageIO, stageOf, type WorkerStage } from '../../states/work/perform.js';
import { createWorker } from '../../states/worker.js';
import { type Checkpoint, isEnded } from '../../store/steps.js';
import { NOT_AT_HAND } from '../resume/attachments.js';
import { compareCheckpoints, type Mismatch } from './compare.js';
import type { Move } from './moves.js';
import { RecordedModel } from './recorded-model.js';

/** It has no thread, memory or place for artifacts, so nothing is written. */
export type ReplayResources = Pick<
  Resources,
  'root' | 'guards' | 'deps' | 'attachments' | 'recorded' | 'conversation'
> & {
  readonly wasOffline: boolean;
};

export async function redo(
  from: Checkpoint,
  move: Move,
  { wasOffline, ...resources }: ReplayResources,
  isMissing: (guard: string | undefined) => boolean,
): Promise<Mismatch | undefined> {
  const { to, events } = move;
  const model = new RecordedModel(to.context.prompt, to.context.reply, events);
  const takesTurn = from.phase === 'prompt' || from.phase === 'llm';
  // The context says which model of the fallback order to ask.
  const models = wasOffline && !takesTurn ? [] : Array(Math.max(0, from.context.attempts.model) + 1).fill(model);
  const perform = createWorker({
    ...resources,
    tiers: { main: models, speed: models, quality: models },
    durable: false,
  });

  const controller = new AbortController();
  const io: StageIO = {
    signal: controller.signal,
    emit: () => {},
    spend: () => {},
    isOverBudget: () => to.context.meter.spent !== undefined && !model.hasForgeReplies,
    resumed: from.cause === 'run.restored',
  };
  let now = from;
  // One stored step spans a whole ending when its hooks left callbacks, and in format 1.
  do {
    const event = withRecordedFiles(cutAsRecorded(await eventOf(now, to, perform, io), move), to);
    now = checkpointAfter(now, { ...withRecordedGuard(event, to), meter: to.context.meter });
  } while (from.phase === 'finalize' && isEnded(to.phase) && !isEnded(now.phase));
  // Stops a job that a handler has started.
  controller.abort();
  return model.mismatch ?? compareCheckpoints(to, from.phase === 'finalize' ? { ...now, cause: to.cause } : now);

  /** A guard of the runtime's that the replay wasn't given is due where it was. */
  function withRecordedGuard(event: LoopEvent, { context: { checking, guards } }: Checkpoint): LoopEvent {
    if (!isMissing(event.checking?.guard)) return event;
    return { ...event, checking: checking ?? undefined, guards };
  }
}

/** The call that ended between these two, if they are steps of the `parallel` state. */
export function endedCall(from: Checkpoint, to: Checkpoint): BatchCall | undefined {
  return from.context.batch?.calls.find(({ result }, index) => !result && to.context.batch?.calls[index]?.result);
}

async function eventOf(from: Checkpoint, to: Checkpoint, perform: Perform, io: StageIO): Promise<LoopEvent> {
  const call = from.phase === 'parallel' ? endedCall(from, to) : undefined;
  const stage = call ? 'handle' : (stageOf(from) as WorkerStage);
  const window = { scale: 1, copiesMarkers: from.context.window.copiesMarkers };
  const context = { ...(call ? contextOfCall(from.context, call) : from.context), window };
  const event = await perform(stage, context, io).catch((thrown) => crashEventOf(stage, context, failureOf(thrown)));
  return call ? { type: 'call.ended', call: call.call, result: event as CallResult } : event;
}

/** An export has no attachment's bytes, and so what was learnt from them stands in. Whether one is shown is decided again. */
function withRecordedFiles(event: LoopEvent, { context }: Checkpoint): LoopEvent {
  if (event.type !== 'run.started' || !event.files) return event;
  const recorded = lastTurn(context.history).notes.flatMap((note) => (note.kind === 'file' ? note.file : []));
  const files = event.files.map((file, index) => {
    const then = recorded[index];
    return file.withheld?.startsWith(NOT_AT_HAND) && then?.name === file.name ? then : file;
  });
  return { ...event, files };
}

/** An oversized result was cut for the model, and recorded whole as an artifact. */
function cutAsRecorded(event: LoopEvent, { to, events }: Move): LoopEvent {
  if (event.type === 'call.ended') {
    const recorded = to.context.batch?.calls.find(({ call }) => call === event.call)?.result;
    return wasCut(event.result, events)
      ? { ...event, result: { ...event.result, feedback: Object(recorded).feedback } as CallResult }
      : event;
  }
  if (!wasCut(event, events)) return event;
  return { ...event, feedback: textOf(feedbackOf(lastTurn(to.context.history)).at(-1) ?? '') } as LoopEvent;
}

function wasCut(event: LoopEvent, events: Move['events']): boolean {
  if (!('feedback' in event) || event.feedback === undefined) return false;
  const whole = textOf(event.feedback);
  return events.some(
    (kept) => kept.type === 'artifact' && /^result-\d+-\d+\.txt$/.test(kept.name) && kept.content === whole,
  );
}
