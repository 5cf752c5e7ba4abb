// What an op does to the context.
import { addNotes, changeLastTurn, lastTurn, type Note } from '../history.js';
import type { JsonObject } from '../json.js';
import { failOutcome, type Outcome, withEnding } from '../outcome.js';
import type { BatchCall, Changes, Child, Directions, LoopContext, OpEvent } from './context.js';
import type { Update } from './events.js';

type SpawnEvent = Extract<OpEvent, { type: 'op.Spawn' }>;

export function applyOp(context: LoopContext, op: OpEvent): Update {
  const { call, backlog } = context;
  // The children of later `parallel` calls ran beside this call's, and are kept for their own `join`.
  const children = context.children.filter((child) => child.call > call || 'started' in op);
  const changed = { ...context, ...applyChanges(context, op), wait: null, children };
  switch (op.type) {
    case 'op.Continue':
      return changed;
    case 'op.Spawn':
      return { ...changed, ...spawn(changed, op) };
    case 'op.Wait':
      return { ...changed, wait: op.wait };
    default: {
      // The reply's remaining calls will never run. They are dropped, since the history must hold no call without a
      // result.
      const calls = lastTurn(changed.history).calls.slice(0, backlog?.next ?? context.action?.resumeAt ?? call + 1);
      return { ...changed, history: changeLastTurn(changed.history, { calls }), outcome: endWith(context.outcome, op) };
    }
  }
}

/**
 * Adds the op's children to the context. The children of later calls in the same batch start with them, except for a
 * handoff, which has to run alone.
 */
function spawn({ run, call, backlog, children, spawned }: LoopContext, op: SpawnEvent): Update {
  const added: Child[] = [];
  const add = (by: number, { children: starts }: SpawnEvent): void => {
    for (const start of starts)
      added.push({
        call: by,
        start: { ...start, run: { ...start.run, id: `${run.id}.${spawned + added.length + 1}` } },
      });
  };
  add(call, op);
  const calls = backlog?.calls.map((later): BatchCall => {
    const { result } = later;
    if (later.call <= call || result?.type !== 'op.Spawn' || result.children[0]?.run.handoff) return later;
    add(later.call, result);
    return { ...later, result: { ...result, children: [], started: true } };
  });
  return {
    children: [...added, ...children],
    spawned: spawned + added.length,
    ...(backlog && calls && { backlog: { ...backlog, calls } }),
  };
}

/** A later `op.Exit` may change the answer, but it never turns a failure into a success. */
function endWith(earlier: Outcome | null, op: Extract<OpEvent, { type: 'op.Exit' | 'op.Fail' }>): Outcome {
  const outcome = withEnding(earlier ?? { status: 'completed', reason: 'exit' }, op);
  return op.type === 'op.Fail' ? failOutcome(outcome, 'fail', earlier?.error ?? op.error) : outcome;
}

export function applyChanges(context: LoopContext, changes: Changes): Update {
  const { call, iteration, requested, backlog } = context;
  const { feedback, shown, files = [], timeline = [], only, without, reflect, verify } = changes;
  const load = changes.load?.filter((name) => !context.loaded.includes(name)) ?? [];
  const patched = listPatchedVars(changes);

  const notes: Note[] =
    feedback === undefined ? [] : [{ kind: 'feedback', call, value: feedback, ...(shown !== undefined && { shown }) }];
  for (const file of files) notes.push({ kind: 'file', call, file });
  for (const entry of timeline) notes.push({ kind: 'timeline', call, ...entry });
  if (load.length > 0) notes.push({ kind: 'loaded', actions: load });

  return {
    history: addNotes(context.history, notes),
    ...(patched.length > 0 && { vars: patchVars(context.vars, changes) }),
    ...(backlog && { backlog: { ...backlog, patched: [...backlog.patched, ...patched] } }),
    ...(timeline.length > 0 && {
      timeline: [...context.timeline, ...timeline.map((entry) => ({ ...entry, iteration }))],
    }),
    ...(load.length > 0 && { loaded: [...context.loaded, ...load] }),
    ...((only || without) && { nextTurn: narrow(context.nextTurn, changes) }),
    ...((reflect || verify) && { requested: { ...requested, ...(reflect && { reflect }), ...(verify && { verify }) } }),
  };
}

/** Tells the model that a call was not handled. */
export function refuseCall(
  { history }: LoopContext,
  call: number,
  value: Exclude<Changes['feedback'], undefined>,
): Update {
  return { history: addNotes(history, [{ kind: 'feedback', call, value, denied: true }]) };
}

export function listPatchedVars({ vars = {}, unset = [] }: Changes): string[] {
  return [...Object.keys(vars), ...unset];
}

/**
 * Combines an op's `only` and `without` with those of earlier ops for the same turn. The `without` lists add up, and
 * where two ops disagree the later wins.
 */
export function narrow({ only, without, ...rest }: Directions, later: Pick<Changes, 'only' | 'without'>): Directions {
  const allowed = later.only ?? (only?.every((name) => later.without?.includes(name)) ? undefined : only);
  const refused = new Set([...(without ?? []).filter((name) => !later.only?.includes(name)), ...(later.without ?? [])]);
  return { ...rest, ...(allowed && { only: allowed }), ...(refused.size > 0 && { without: [...refused] }) };
}

function patchVars(vars: JsonObject, changes: Changes): JsonObject {
  const patched = { ...vars, ...changes.vars };
  for (const key of changes.unset ?? []) delete patched[key];
  return Object.freeze(patched);
}
