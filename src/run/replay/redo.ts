import type { FlowTask } from '../../../machines/flow.js';
// Does one recorded stage again, with today's code.
import { lastTurn, listFeedback } from '../../../machines/history.js';
import { callsSideBySide, narrowToCall } from '../../../machines/loop/batch.js';
import { computeNextTask, type Task, toTask } from '../../../machines/loop/checkpoint.js';
import type { BatchCall, CallResult } from '../../../machines/loop/context.js';
import { isDueAnswer, type LoopEvent } from '../../../machines/loop/events.js';
import { nameCall } from '../../../machines/loop/gate.js';
import { isWithUser, toPosition } from '../../../machines/loop/position.js';
import { toFailure } from '../../define/json/failure.js';
import { jsonToText } from '../../model/prompt/text.js';
import type { Resources } from '../../states/work/env.js';
import { type Perform, type StageIO, toCrashEvent, type WorkerTask } from '../../states/work/perform.js';
import { createWorker } from '../../states/worker.js';
import { type Checkpoint, isEnded } from '../../store/steps.js';
import { wasUpgraded } from '../../store/upgrade.js';
import { NOT_AT_HAND } from '../resume/attachments.js';
import { compareCheckpoints, type Mismatch } from './compare.js';
import type { Move } from './moves.js';
import { RecordedModel } from './recorded-model.js';

/** The resources of a replay. They have no thread, memory or place for artifacts, so that nothing is written. */
export type ReplayResources = Pick<
  Resources,
  'root' | 'guards' | 'deps' | 'attachments' | 'recorded' | 'skipsFinalize' | 'conversation'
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
    cutOffs: from.cause === 'run.restored' ? (from.starts ?? 2) - 1 : 0,
  };
  const call = from.phase === 'parallel' ? findEndedCall(from, to) : undefined;
  let next: Task = { ...toTask(from), flow: call ? undefined : restoreFlowTask(from, to) };
  let cause: string | undefined;
  // One stored step also covers the `due` stages after it. It covers all the states from `finalize` on if the hooks
  // deferred work, and always in format 1.
  const spansEnding = from.phase === 'finalize' && isEnded(to.phase);
  do {
    const event = withRecordedFiles(
      cutAsRecorded(await performTask(withoutLateSteers(next, to), cause ? undefined : call, perform, io), move),
      to,
    );
    cause ??= event.type;
    next = computeNextTask(next, { ...withRecordedGuard(event), meter: to.context.meter });
  } while (next.stage === 'due' || (spansEnding && !isEnded(next.stage)));
  // Stops a job that a handler has started.
  controller.abort();
  const now = { ...toPosition(next.stage, next.post), context: next.context, cause: spansEnding ? to.cause : cause };
  return model.mismatch ?? compareCheckpoints(to, now);

  /**
   * Makes a guard due where the recording has it, if the replay wasn't given that guard. The same goes for `spin` in
   * older formats, which asked its judge more often.
   */
  function withRecordedGuard(event: LoopEvent): LoopEvent {
    // Formats 1 and 2 had no guards for the words in the middle of a run.
    if (isDueAnswer(event) && next.post && isWithUser(next.post.point) && wasUpgraded(to.context))
      return { type: 'guards.passed' };
    if (isDueAnswer(event) && to.phase === 'spin' && to.point === next.post?.point && wasUpgraded(to.context))
      return { ...event, type: 'due.spin' };
    if (!event.type.startsWith('due.') || !isMissing(event.type.slice('due.'.length))) return event;
    const { guards, guardError: error } = to.context;
    const isDueHere = to.point !== undefined && to.point === next.post?.point;
    return isDueHere ? { type: `due.${to.phase}`, error, guards } : { type: 'guards.passed', guards };
  }
}

/** Removes the steers that were still pending after the prompt was built or sent, since they came too late for it. */
function withoutLateSteers(task: Task, to: Checkpoint): Task {
  const late =
    task.stage === 'prompt' || (task.stage === 'llm' && to.cause !== 'prompt.outdated')
      ? to.context.steering.pending.length
      : 0;
  if (late === 0) return task;
  const { steering } = task.context;
  const earlier = { ...steering, pending: steering.pending.slice(0, -late), count: steering.count - late };
  return { ...task, context: { ...task.context, steering: earlier } };
}

/** The flow as that stage found it, with the events that were then waiting for it. */
function restoreFlowTask({ phase, context }: Checkpoint, to: Checkpoint): FlowTask {
  const { loop } = context.run;
  const { base: snapshot = context.flow, events = [] } =
    to.context.flowLead?.step === context.step ? to.context.flowLead : {};
  const posts = events.map((event) => ({ event, loop }));
  if (!snapshot) return { posts };
  const isOpen = phase === 'handle' && context.action?.flow === 'admitted';
  return {
    posts,
    kept: { loop, version: 1, snapshot, open: isOpen ? { call: nameCall(context), type: '', snapshot } : undefined },
  };
}

/** The call that ended between these two, if they are steps of the `parallel` state. */
export function findEndedCall(from: Checkpoint, to: Checkpoint): BatchCall | undefined {
  return from.context.batch.find(({ result }, index) => !result && callsSideBySide(to.context)[index]?.result);
}

async function performTask(
  given: Task,
  call: BatchCall | undefined,
  perform: Perform,
  io: StageIO,
): Promise<LoopEvent> {
  const window = { scale: 1, copiesMarkers: given.context.window.copiesMarkers };
  const context = { ...(call ? narrowToCall(given.context, call) : given.context), window };
  const task = { ...given, stage: call ? 'handle' : given.stage, context } as WorkerTask;
  const event = await perform(task, io).catch((thrown) => toCrashEvent(task, toFailure(thrown)));
  const { sources, ...result } = event;
  return call ? { type: 'call.ended', call: call.call, result: result as CallResult, sources } : event;
}

/**
 * Fills in what the recording learnt from attachments, since an export lacks their bytes. Whether each is shown is
 * still decided anew.
 */
function withRecordedFiles(event: LoopEvent, { context }: Checkpoint): LoopEvent {
  if (event.type !== 'run.started') return event;
  const recorded = lastTurn(context.history).notes.flatMap((note) => (note.kind === 'file' ? note.file : []));
  const files = event.files?.map((file, index) => {
    const then = recorded[index];
    return file.withheld?.startsWith(NOT_AT_HAND) && then?.name === file.name ? then : file;
  });
  const told = context.unchecked ?? lastTurn(context.history).notes.filter((note) => note.kind === 'attachment');
  const attachments = told.map(
    (then) => event.attachments?.find(({ name, text }) => name === then.name && text) ?? then,
  );
  return { ...event, files, attachments };
}

/** Cuts a result as it was cut in the recording. It is recognised by the artifact that holds it whole. */
function cutAsRecorded(event: LoopEvent, { to, events }: Move): LoopEvent {
  if (event.type === 'call.ended') {
    const recorded = callsSideBySide(to.context).find(({ call }) => call === event.call)?.result;
    return wasResultCut(event.result, events)
      ? { ...event, result: { ...event.result, feedback: Object(recorded).feedback } as CallResult }
      : event;
  }
  if (!wasResultCut(event, events)) return event;
  return { ...event, feedback: jsonToText(listFeedback(lastTurn(to.context.history)).at(-1) ?? '') } as LoopEvent;
}

function wasResultCut(event: LoopEvent, events: Move['events']): boolean {
  if (!('feedback' in event) || event.feedback === undefined) return false;
  const whole = jsonToText(event.feedback);
  return events.some(
    (kept) => kept.type === 'artifact' && /^result-\d+-\d+\.txt$/.test(kept.name) && kept.content === whole,
  );
}
