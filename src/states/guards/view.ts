import { feedbackOf, lastTurn } from '../../../machines/history.js';
import type { Json, JsonObject } from '../../../machines/json.js';
import type { GuardPoint, LoopContext } from '../../../machines/loop/context.js';
import { maySendBack } from '../../../machines/loop/guards.js';
import { GROUPS, type Point } from '../../../machines/loop/position.js';
import type { Outcome } from '../../../machines/outcome.js';
import type { GuardSpec, GuardView } from '../../define/guard.js';
import { frozenCopy } from '../../define/json/copy.js';
import type { StageEnv } from '../work/env.js';
import { hookContext } from '../work/hook-context.js';

export type AnyGuardView = GuardView<GuardPoint, Json | undefined>;

export function stateOf(guard: GuardSpec, { guards }: Pick<LoopContext, 'guards'>): Json | undefined {
  const state = guards[guard.name];
  return state === undefined ? guard.state : frozenCopy(state, 'state');
}

/** What every guard at this point sees, apart from its own `state`. */
export function viewAt(env: StageEnv, point: Point): AnyGuardView {
  const ctx = hookContext(env);
  return {
    ...ctx,
    workLeft: () => env.loop.workLeft?.(ctx.vars as never) || undefined,
    requested: env.context.requested,
    state: undefined,
    ...subjectAt(env, point),
  } as AnyGuardView;
}

function subjectAt({ context, loop }: StageEnv, point: Point): object {
  const { at } = GROUPS[point];
  const turn = lastTurn(context.history);
  if (at === 'action') {
    const call = turn.calls[context.call];
    return { at, action: call?.action, params: frozenCopy<JsonObject>(context.action?.params ?? call?.args, 'params') };
  }
  if (at === 'answer') {
    const outcome = frozenCopy<Outcome>(context.outcome, 'outcome');
    return {
      at,
      answer: outcome.answer ?? '',
      output: outcome.output,
      outcome,
      maySendBack: maySendBack(context, point),
    };
  }
  if (at === 'input') return { at };
  const calls = turn.calls.map(({ action, args }, index) => ({
    action,
    params: args,
    feedback: feedbackOf(turn, index),
    repeatable: loop.actions.get(action)?.repeatable ?? false,
  }));
  return { at, calls };
}
