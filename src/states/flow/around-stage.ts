// Wraps a stage of a loop that has a flow. The flow first takes the events that are queued for it, and afterwards those
// that the stage gave rise to.
import type { FlowTask, PostedEvent } from '../../../machines/flow.js';
import { lastTurn } from '../../../machines/history.js';
import type { LoopContext, VerifiedAction } from '../../../machines/loop/context.js';
import { isAction, isOp, type LoopEvent } from '../../../machines/loop/events.js';
import { nameCall } from '../../../machines/loop/gate.js';
import { hasGuardsAt } from '../../../machines/loop/position.js';
import { holdsWords } from '../../../machines/loop/words.js';
import { type FlowSpec, toActionEvent } from '../../define/flow/flow.js';
import type { Resources, StageEnv } from '../work/env.js';
import type { WorkerStage } from '../work/perform.js';
import { FlowMover } from './mover.js';

/** The flows whose outline each tree has emitted. Children that start together would otherwise all emit it. */
const outlined = new WeakMap<Resources, Set<FlowSpec>>();

export async function performWithFlow(
  stage: WorkerStage,
  spec: FlowSpec,
  task: FlowTask,
  env: StageEnv,
  perform: (env: StageEnv) => Promise<LoopEvent>,
): Promise<LoopEvent> {
  const { context } = env;
  // With no hook, nothing here reads the flow, and the next stage takes whatever is queued.
  if (stage === 'postIteration' && env.loop.postIteration.length === 0) return perform(env);
  emitOutline(spec, task, env);
  const mover = new FlowMover(spec, task, env);
  // `start` catches up only after its work, which finds its message's position in the thread.
  if (stage !== 'start') await mover.catchUp(stage);
  const hasMoved = stage !== 'start' && mover.snapshot !== context.flow;
  const performed = await perform(hasMoved ? { ...env, context: { ...context, flow: mover.snapshot } } : env);
  if (stage === 'start') await mover.catchUp(stage);

  const own: PostedEvent[] = (('send' in performed && performed.send) || []).map((event) => ({ event }));
  if (stage === 'handle' && context.action?.flow === 'admitted') {
    const { type } = performed;
    const hasRun = isOp(performed) ? type !== 'op.Fail' : 'isUnknown' in performed;
    own.unshift({
      event: toCallEvent(context, context.action),
      closes: { call: nameCall(context), hasFailed: !hasRun },
    });
  }
  if (own.length > 0) await mover.takeOwn(own);
  const admitted = await admitIfNext(performed, context, mover);
  return { ...admitted, flow: mover.report(own) };
}

/**
 * Emits the flow's outline when a tree first uses that flow. A fork does so again, since it has none of the original's
 * events.
 */
function emitOutline(spec: FlowSpec, { kept }: FlowTask, { resources, io }: StageEnv): void {
  if (kept && resources.meta?.forkOf === undefined) return;
  const emitted = outlined.get(resources) ?? new Set();
  if (emitted.has(spec)) return;
  outlined.set(resources, emitted.add(spec));
  io.emit({ type: 'flow.outline', states: spec.outline });
}

/** Admits a call that the flow names, if its handler comes next. Otherwise the call is admitted later, at the gate. */
async function admitIfNext(event: LoopEvent, context: LoopContext, mover: FlowMover): Promise<LoopEvent> {
  const { run, action } = context;
  if (isAction(event) && event.action.flow) {
    const hasRemark = holdsWords(run) && Boolean(event.turn?.thought.trim());
    if (event.action.approval || hasGuardsAt(run, 'action') || hasRemark) return event;
    const called = toCallEvent(event.turn ? { ...context, history: [event.turn] } : context, event.action);
    return (await mover.open(called)) ? { ...event, action: { ...event.action, flow: 'admitted' } } : event;
  }
  if (event.type !== 'gate.passed' || !event.admission || !action) return event;
  if (action.isStale && hasGuardsAt(run, 'gate')) return event;
  return (await mover.open(toCallEvent(context, action))) ? { ...event, admission: 'admitted' } : event;
}

function toCallEvent({ history, call, vars }: LoopContext, { params }: VerifiedAction): PostedEvent['event'] {
  return toActionEvent(lastTurn(history).calls[call]?.action ?? '', params, vars);
}
