// What an op does to the context.
import { addNotes, changeLastTurn, lastTurn, type Note } from '../history.js';
import type { JsonObject } from '../json.js';
import { failed, type Outcome, withEnding } from '../outcome.js';
import type { Directions, LoopContext } from './context.js';
import type { Changes, OpEvent, Update } from './events.js';

export function applyOp(context: LoopContext, op: OpEvent): Update {
  const update: Update = { ...applyChanges(context, op), wait: null, children: [] };
  switch (op.type) {
    case 'op.Continue':
      return update;
    case 'op.Spawn':
      return {
        ...update,
        children: op.children.map((seed) => ({ seed })),
        spawned: context.spawned + op.children.length,
      };
    case 'op.Wait':
      return { ...update, wait: op.wait };
    default: {
      // The rest of the reply's calls never happen, and the history holds no call without its result.
      const history = update.history ?? context.history;
      const calls = lastTurn(history).calls.slice(0, context.call + 1);
      return { ...update, history: changeLastTurn(history, { calls }), outcome: endWith(context.outcome, op) };
    }
  }
}

/** A later `op.Exit` may change the answer, but it never turns a failure into a success. */
function endWith(earlier: Outcome | null, op: Extract<OpEvent, { type: 'op.Exit' | 'op.Fail' }>): Outcome {
  const outcome = withEnding(earlier ?? { status: 'completed', reason: 'exit' }, op);
  return op.type === 'op.Fail' ? failed(outcome, 'fail', earlier?.error ?? op.error) : outcome;
}

export function applyChanges(context: LoopContext, changes: Changes): Update {
  const { call, iteration, guards } = context;
  const { feedback, timeline = [], only, without, reflect, verify } = changes;
  const load = changes.load?.filter((name) => !context.loaded.includes(name)) ?? [];

  const notes: Note[] = feedback === undefined ? [] : [{ kind: 'feedback', call, value: feedback }];
  for (const entry of timeline) notes.push({ kind: 'timeline', call, ...entry });
  if (load.length > 0) notes.push({ kind: 'loaded', actions: load });

  return {
    history: addNotes(context.history, notes),
    ...((changes.vars || changes.unset) && { vars: patchVars(context.vars, changes) }),
    ...(timeline.length > 0 && {
      timeline: [...context.timeline, ...timeline.map((entry) => ({ ...entry, iteration }))],
    }),
    ...(load.length > 0 && { loaded: [...context.loaded, ...load] }),
    ...((only || without) && { nextTurn: narrow(context.nextTurn, changes) }),
    ...((reflect || verify) && {
      guards: {
        ...guards,
        reflection: reflect ?? guards.reflection,
        verification: verify ? { ...guards.verification, asked: true } : guards.verification,
      },
    }),
  };
}

/** Several ops may speak of one turn. What each refuses adds up, and where they disagree the later wins. */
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
