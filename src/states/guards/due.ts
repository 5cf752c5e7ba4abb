// The chart can't call `when`, since it may run where there are no definitions. So the stage before says which guard is due.
import { lastTurn } from '../../../machines/history.js';
import type { Json } from '../../../machines/json.js';
import {
  type Checking,
  type GuardPoint,
  type GuardRef,
  isAtLimit,
  type LoopContext,
} from '../../../machines/loop/context.js';
import { isAction, type LoopEvent, type Stage } from '../../../machines/loop/events.js';
import { reduce } from '../../../machines/loop/reduce.js';
import { unlessAborted } from '../../define/abort.js';
import { frozenCopy } from '../../define/json/copy.js';
import { failureOf } from '../../define/json/failure.js';
import type { StageEnv } from '../work/env.js';
import { guardOf } from './lineup.js';
import { stateOf, viewAt } from './view.js';

export async function withDueGuard(stage: Stage, event: LoopEvent, env: StageEnv): Promise<LoopEvent> {
  const before = env.context;
  if (!leadsToGuards(stage, event, before)) return event;
  const context = reduce(before, event);
  const at = pointOf(event, before, context);
  if (!at) return event;

  const here = context.run.guards.filter((guard) => guard.at.includes(at) && isConcerned(guard, at, context));
  const checked = before.checking?.at === at ? before.checking.guard : undefined;
  const places = context.run.guards.map(({ name }) => name);
  const left = here.filter(({ name }) => checked === undefined || places.indexOf(name) > places.indexOf(checked));
  const tracked: Record<string, Json> = {};
  const due = left.length > 0 ? await firstDue(left, { ...env, context }, at, tracked) : undefined;
  const checking = due ?? (at === 'input' && here.length > 0 ? { at } : undefined);
  return {
    ...event,
    ...(checking && { checking }),
    ...(Object.keys(tracked).length > 0 && { guards: { ...event.guards, ...tracked } }),
  };
}

function leadsToGuards(stage: Stage, event: LoopEvent, { iteration }: LoopContext): boolean {
  if (event.type === 'op.Spawn' || event.type === 'op.Wait' || event.type === 'guard.crashed') return false;
  switch (stage) {
    case 'start':
      return event.type === 'run.started';
    case 'verify':
      return event.type !== 'reply.rejected';
    case 'approval':
      return event.type === 'approval.denied';
    case 'join':
    case 'waiting':
      return iteration === 0;
    default:
      return ['init', 'postIteration', 'steered', 'guard', 'finalize', 'summary'].includes(stage);
  }
}

function pointOf(event: LoopEvent, before: LoopContext, after: LoopContext): GuardPoint | undefined {
  const { outcome, requested } = after;
  if (after.batch?.applying) return undefined;
  if (event.type === 'finalize.done') {
    // What came into `finalize` has been checked.
    const said = ({ outcome: ending }: LoopContext): string => JSON.stringify([ending?.answer, ending?.output]);
    return said(before) === said(after) ? undefined : 'answer';
  }
  if (outcome) return 'answer';
  if (event.type === 'run.started' || (before.checking?.at === 'input' && before.checking.guard)) return 'input';
  if (isAction(event) || after.action) return 'action';
  if (after.batch || after.call < lastTurn(after.history).calls.length || isAtLimit(after)) return undefined;
  return after.iteration > 0 || requested.reflect || requested.verify ? 'turn' : undefined;
}

/** A run that ends well without a word has nothing to hold back, but can still be advised against. */
function isConcerned({ advisory }: GuardRef, at: GuardPoint, { outcome }: LoopContext): boolean {
  if (at !== 'answer' || outcome?.answer !== undefined || outcome?.output !== undefined) return true;
  return advisory === true && outcome?.status === 'completed';
}

/** What a guard throws here is kept for its own state, so that the stage before keeps its result. */
async function firstDue(
  guards: readonly GuardRef[],
  env: StageEnv,
  at: GuardPoint,
  tracked: Record<string, Json>,
): Promise<Checking | undefined> {
  const { context, loop, resources } = env;
  const view = viewAt(env, at);
  for (const { name } of guards) {
    const guard = guardOf(name, loop, resources.guards, context.run.settings);
    if (!guard) return { at, guard: name };
    try {
      let state = stateOf(guard, context);
      if (guard.track) {
        state = frozenCopy(guard.track({ ...view, state }), 'state');
        tracked[name] = state as Json;
      }
      const holds = guard.when?.({ ...view, state }) ?? !guard.when;
      if (holds instanceof Promise ? await unlessAborted(() => holds, view.signal) : holds) return { at, guard: name };
    } catch (thrown) {
      return { at, guard: name, error: failureOf(thrown) };
    }
  }
  return undefined;
}
