// Finds the next guard of a group whose `when` holds.
import type { Json } from '../../machines/json.js';
import type { GuardRef, LoopContext } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import { GROUPS, type Post, standsAt } from '../../machines/loop/position.js';
import { unlessAborted } from '../define/abort.js';
import { frozenCopy } from '../define/json/copy.js';
import { failureOf } from '../define/json/failure.js';
import { guardOf } from './guards/lineup.js';
import { stateOf, viewAt } from './guards/view.js';
import type { StageEnv } from './work/env.js';

export async function due(env: StageEnv): Promise<LoopEvent> {
  const { context, loop, resources } = env;
  const { point, guard: last } = env.post as Post;
  const here = context.run.guards.filter(standsAt(point));
  const left = here.slice(here.findIndex(({ name }) => name === last) + 1);
  const view = viewAt(env, point);
  const tracked: { guards?: Record<string, Json> } = {};

  for (const { name } of GROUPS[point].at === 'answer' ? left.filter((ref) => isConcerned(ref, context)) : left) {
    const guard = guardOf(name, loop, resources.guards, context.run.settings);
    if (!guard) return { type: `due.${name}`, ...tracked };
    try {
      let state = stateOf(guard, context);
      if (guard.track) {
        state = frozenCopy(guard.track({ ...view, state }), 'state');
        tracked.guards = { ...tracked.guards, [name]: state as Json };
      }
      const holds = guard.when?.({ ...view, state }) ?? !guard.when;
      if (holds instanceof Promise ? await unlessAborted(() => holds, view.signal) : holds)
        return { type: `due.${name}`, ...tracked };
    } catch (thrown) {
      return { type: `due.${name}`, error: failureOf(thrown), ...tracked };
    }
  }
  return { type: 'guards.passed', ...tracked };
}

/** A run that ends well without a word has nothing to hold back, but can still be advised against. */
function isConcerned({ advisory }: GuardRef, { outcome }: LoopContext): boolean {
  if (outcome?.answer !== undefined || outcome?.output !== undefined) return true;
  return advisory === true && outcome?.status === 'completed';
}
