// In a fork whose effects are recorded, a handler's result comes from the original run.
import { type Call, lastTurn } from '../../../machines/history.js';
import { isJsonObject, type JsonObject } from '../../../machines/json.js';
import { type CallResult, type LoopContext, stepIdOf } from '../../../machines/loop/context.js';
import { type ActionSpec, getActionSpec } from '../../define/action.js';
import { askForClarification, requestVerification } from '../../define/built-in-actions.js';
import type { LoopSpec } from '../../define/loop.js';
import { op } from '../../define/op.js';
import { diff } from '../../store/delta.js';
import { joinChanges } from '../../store/var-changes.js';
import { acceptOp } from './accept-op.js';
import type { Resources, StageEnv } from './env.js';

/**
 * Whether a fork must not run this action's handler without an approval. Built-in actions have no side effect, and an
 * action that only starts a child may run, since the child's own calls are withheld.
 */
export function isWithheld({ resources, loop }: StageEnv, { name, child, handle }: ActionSpec): boolean {
  if (!resources.recorded || child) return false;
  const isBuiltIn = [askForClarification, requestVerification].some(
    (builtIn) => getActionSpec(builtIn, name).handle === handle,
  );
  return !isBuiltIn && (loop.config.actions ?? []).some((action) => action.name === name);
}

/** Whether the loop has `finalize` hooks that this fork must not run. Each loop of a tree decides for itself. */
export function skipsFinalize({ finalize, config }: LoopSpec, fork: Pick<Resources, 'skipsFinalize'>): boolean {
  return fork.skipsFinalize === true && finalize.length > 0 && !config.finalizeInForks;
}

/**
 * Finds the original's result for a call. `index` is the call's place in its turn. A call that was made several times
 * gets its results in order, and after that the last one again.
 */
export function findRecordedResult({ resources, context }: StageEnv, call: Call, index = 0): CallResult | undefined {
  const { run, history } = context;
  const isSame = matchSameCall(call);
  const all = resources.recorded?.filter((recorded) => recorded.loop === run.loop && isSame(recorded)) ?? [];
  const path = run.id.match(new RegExp(`(\\.\\d+){${run.ancestors.length}}$`))?.[0];
  const samePlace = all.filter((recorded) => recorded.path === path);
  const earlier = [...history.slice(0, -1).flatMap(({ calls }) => calls), ...lastTurn(history).calls.slice(0, index)];
  const results = samePlace.length > 0 ? samePlace : all;
  const { result, merges } = results[earlier.filter(isSame).length] ?? results.at(-1) ?? {};
  if (!result || !merges || !('vars' in result)) return result;
  return { ...result, vars: joinChanges(context.vars, result.vars ?? {}, merges.vars) };
}

/**
 * Returns a recorded result for this call, and announces it. Its children and its wait get new ids, since they are this
 * run's own.
 */
export async function repeat(result: CallResult, { id, action }: Call, env: StageEnv): Promise<CallResult> {
  const changed = Object.keys(('vars' in result && result.vars) || {});
  const sets = changed.length > 0 ? ` That result changes ${changed.map((name) => `vars.${name}`).join(', ')}.` : '';
  env.io.emit({ type: 'status', text: `${action} got its recorded result, and did not run.${sets}`, recordedCall: id });
  const lost = findOverwritten(env.context, ('vars' in result && result.vars) || {});
  if (lost.length > 0) {
    const message = `The recorded result of ${action} overwrites this fork's edit of ${lost.join(', ')}. To have the handler work from the edit, fork with live effects.`;
    env.io.emit({ type: 'warning', message });
  }
  if (result.type === 'op.Wait') {
    const { deadline } = result.wait;
    const due = deadline !== undefined && { deadline: Date.now() + deadline };
    return { ...result, wait: { ...result.wait, waitId: stepIdOf(env.context), ...due } };
  }
  if (result.type !== 'op.Spawn') return result;
  const children = result.children.map(({ run: { loop, input, handoff, givenVars = [] }, vars, options }) => ({
    loop,
    input,
    handoff,
    options,
    vars: Object.fromEntries(givenVars.map((name) => [name, vars[name]])),
  }));
  return { ...result, ...(await acceptOp(op.Spawn(children), `The recorded op of "${action}"`, env)) };
}

/** Names the edits of a fork's vars that this patch replaces. An item that is added to a list replaces nothing. */
function findOverwritten({ run, vars }: LoopContext, patch: JsonObject): string[] {
  const replaced = diff(vars, { ...vars, ...patch }).filter((change) => change[0] !== 'splice' || change[3] > 0);
  const overlap = (a: readonly unknown[], b: readonly unknown[]): boolean =>
    a.every((key, depth) => depth >= b.length || key === b[depth]);
  const lost = run.edited?.vars?.filter((edit) =>
    replaced.some(([kind, path]) => kind !== 'move' && overlap(edit, path)),
  );
  return [...new Set(lost?.map((path) => ['vars', ...path].join('.')))];
}

/** Gives a test of whether another call has the same action and params. */
export function matchSameCall(call: Pick<Call, 'action' | 'args'>): (other: Pick<Call, 'action' | 'args'>) => boolean {
  const key = serializeArgs(call);
  return (other) => other.action === call.action && serializeArgs(other) === key;
}

/** Writes a call's params as JSON with sorted keys, so that their order doesn't matter. */
function serializeArgs({ args }: Pick<Call, 'args'>): string {
  const sorted = (value: object): object =>
    Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  return JSON.stringify(args, (_, value) => (isJsonObject(value) ? sorted(value) : value));
}
