import { lastTurn, listFeedback } from '../../../machines/history.js';
import type { Json, JsonObject } from '../../../machines/json.js';
import type { GuardPoint, LoopContext } from '../../../machines/loop/context.js';
import { maySendBack } from '../../../machines/loop/guards.js';
import { GROUPS, type Point } from '../../../machines/loop/position.js';
import { findUncheckedSteer } from '../../../machines/loop/steering.js';
import type { Outcome } from '../../../machines/outcome.js';
import type { GuardSpec, GuardView } from '../../define/guard.js';
import { frozenCopy } from '../../define/json/copy.js';
import type { LoopSpec } from '../../define/loop.js';
import type { StageEnv } from '../work/env.js';
import { buildHookContext } from '../work/hook-context.js';
import { findGuardSpec } from './lineup.js';

export type AnyGuardView = GuardView<GuardPoint, Json | undefined>;

/**
 * Finds a guard's definition. An inherited guard is found only if its ancestor's context is at hand, which it isn't in
 * a replay.
 */
export function findGuard(name: string, { context, lineage, above, resources }: StageEnv): GuardSpec | undefined {
  return findGuardSpec(name, above ? lineage : lineage.slice(-1), resources.guards, context.run.settings);
}

/**
 * Returns a guard's current state. In a child, an inherited guard starts from the state that it has in its ancestor.
 */
export function readGuardState(
  { name, ref, state: initial }: GuardSpec,
  { context, above }: StageEnv,
): Json | undefined {
  const inherited = ref.depth === undefined ? undefined : above?.[ref.depth]?.guards[name.slice(name.indexOf('/') + 1)];
  const state = context.guards[name] === undefined ? inherited : context.guards[name];
  return state === undefined ? initial : frozenCopy(state, 'state');
}

/**
 * Builds the `ctx` of a guard at this point, without its `state`. An inherited guard gets the `ctx` of its ancestor, at
 * `depth`.
 */
export function buildGuardView(env: StageEnv, point: Point, depth?: number): AnyGuardView {
  const owner =
    depth === undefined
      ? env
      : { ...env, context: env.above?.[depth] as LoopContext, loop: env.lineage[depth] as LoopSpec };
  const ctx = buildHookContext(owner);
  return {
    ...ctx,
    workLeft: () => owner.loop.workLeft?.(ctx.vars as never) || undefined,
    requested: env.context.requested,
    state: undefined,
    ...describeSubject(env, point),
  } as AnyGuardView;
}

function describeSubject({ context, loop }: StageEnv, point: Point): object {
  const { at } = GROUPS[point];
  const turn = lastTurn(context.history);
  if (at === 'action') {
    const call = turn.calls[context.call];
    return { at, action: call?.action, params: frozenCopy<JsonObject>(context.action?.params ?? call?.args, 'params') };
  }
  if (point === 'remark' || point === 'question')
    return { at, kind: point, answer: context.held?.text, maySendBack: maySendBack(context, point) };
  if (at === 'answer') {
    const outcome = frozenCopy<Outcome>(context.outcome, 'outcome');
    return {
      at,
      kind: 'answer',
      answer: outcome.answer ?? '',
      output: outcome.output,
      outcome,
      maySendBack: maySendBack(context, point),
    };
  }
  if (point === 'steer') return { at, kind: 'steer', input: findUncheckedSteer(context)?.text };
  if (at === 'input')
    return context.held ? { at, kind: context.held.kind, input: context.held.text } : { at, kind: 'message' };
  const calls = turn.calls.map(({ action, args, editedArgs: params = args }, index) => ({
    action,
    params,
    feedback: listFeedback(turn, index),
    repeatable: loop.actions.get(action)?.repeatable ?? false,
  }));
  return { at, calls };
}
