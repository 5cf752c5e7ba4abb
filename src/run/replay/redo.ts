// Does one recorded stage again, with today's code.
import { transition } from 'xstate';
import { feedbackOf, lastTurn } from '../../../machines/history.js';
import { loopChart } from '../../../machines/loop/chart.js';
import type { LoopEvent, Phase } from '../../../machines/loop/events.js';
import { failureOf } from '../../define/json/failure.js';
import { textOf } from '../../model/prompt/text.js';
import type { Resources } from '../../states/work/env.js';
import type { StageIO, WorkerStage } from '../../states/work/perform.js';
import { createWorker } from '../../states/worker.js';
import type { Checkpoint } from '../../store/steps.js';
import { compareCheckpoints, type Mismatch } from './compare.js';
import type { Move } from './moves.js';
import { RecordedModel } from './recorded-model.js';

/** It has no thread, memory or place for artifacts, so nothing is written. */
export type ReplayResources = Pick<Resources, 'root' | 'deps' | 'attachments'> & { readonly wasOffline: boolean };

export async function redo(
  from: Checkpoint,
  move: Move,
  { wasOffline, ...resources }: ReplayResources,
): Promise<Mismatch | undefined> {
  const { to, events } = move;
  const stage = from.phase as WorkerStage;
  const model = new RecordedModel(to.context.prompt, to.context.reply, events);
  const takesTurn = stage === 'prompt' || stage === 'llm';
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
  let event: LoopEvent;
  try {
    event = await perform(stage, { ...from.context, window: { scale: 1 } }, io);
  } catch (thrown) {
    event = { type: 'stage.crashed', error: failureOf(thrown) };
  }
  // Stops a job that a handler has started.
  controller.abort();
  return (
    model.mismatch ?? compareCheckpoints(to, next(from, { ...cutAsRecorded(event, move), meter: to.context.meter }))
  );
}

/** An oversized result was cut for the model, and recorded whole as an artifact. */
function cutAsRecorded(event: LoopEvent, { to, events }: Move): LoopEvent {
  if (!('feedback' in event) || event.feedback === undefined) return event;
  const whole = textOf(event.feedback);
  const wasCut = events.some(
    (kept) => kept.type === 'artifact' && /^result-\d+-\d+\.txt$/.test(kept.name) && kept.content === whole,
  );
  return wasCut ? { ...event, feedback: textOf(feedbackOf(lastTurn(to.context.history)).at(-1) ?? '') } : event;
}

/** Where the chart goes on this event. Nothing is started. */
function next({ phase, context }: Checkpoint, event: LoopEvent): Checkpoint {
  const [snapshot] = transition(loopChart, loopChart.resolveState({ value: phase, context }), event);
  const [state] = typeof snapshot.value === 'string' ? [snapshot.value] : Object.values(snapshot.value);
  return { phase: state as Phase, cause: event.type, context: snapshot.context };
}
