// Finds the next guard of a group whose `when` holds.
import type { Json } from '../../machines/json.js';
import type { GuardRef, LoopContext } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import { GROUPS, type GuardPlace, isWithUser, type Point, standsAt } from '../../machines/loop/position.js';
import { unlessAborted } from '../define/abort.js';
import { frozenCopy } from '../define/json/copy.js';
import { toFailure } from '../define/json/failure.js';
import { type AnyGuardView, buildGuardView, findGuard, readGuardState } from './guards/view.js';
import type { StageEnv } from './work/env.js';

export async function due(env: StageEnv): Promise<LoopEvent> {
  const { context } = env;
  const { point, guard: last } = env.post as GuardPlace;
  const here = context.run.guards.filter(standsAt(point));
  const left = here.slice(here.findIndex(({ name }) => name === last) + 1);
  const tracked: { guards?: Record<string, Json> } = {};
  let ownView: AnyGuardView | undefined;

  for (const { name } of left.filter((ref) => isConcerned(ref, point, context))) {
    const guard = findGuard(name, env);
    if (!guard) return { type: `due.${name}`, ...tracked };
    ownView ??= buildGuardView(env, point);
    const view = guard.ref.depth === undefined ? ownView : buildGuardView(env, point, guard.ref.depth);
    try {
      let state = readGuardState(guard, env);
      if (guard.track) {
        state = frozenCopy(guard.track({ ...view, state }), 'state');
        tracked.guards = { ...tracked.guards, [name]: state as Json };
      }
      const holds = guard.when?.({ ...view, state }) ?? !guard.when;
      if (holds instanceof Promise ? await unlessAborted(() => holds, view.signal) : holds)
        return { type: `due.${name}`, ...tracked };
    } catch (thrown) {
      return { type: `due.${name}`, error: toFailure(thrown), ...tracked };
    }
  }
  return { type: 'guards.passed', ...tracked };
}

function isConcerned({ name, advisory }: GuardRef, point: Point, { outcome, action, guards }: LoopContext): boolean {
  // Format 2 didn't keep a guard's earlier state, and one that counts would count the call twice.
  if (point === 'gate') return action?.guardsBefore !== undefined || guards[name] === undefined;
  if (GROUPS[point].at !== 'answer' || isWithUser(point)) return true;
  // A run that completes with no answer has nothing to hold back, but an advisory guard may still send it back to work.
  if (outcome?.answer !== undefined || outcome?.output !== undefined) return true;
  return advisory === true && outcome?.status === 'completed';
}
