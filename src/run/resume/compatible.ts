import { nameState } from '../../define/flow/flow.js';
import { findFlowFact } from '../../states/work/run-start.js';
// Whether today's definition can go on with a stored run.

import { argsOf, lastTurn } from '../../../machines/history.js';
import { nameJsonType } from '../../../machines/json.js';
import { callsSideBySide } from '../../../machines/loop/batch.js';
import { type LoopContext, listPendingChildren, type RunFacts, type RunStart } from '../../../machines/loop/context.js';
import type { GuardSpec } from '../../define/guard.js';
import { frozenCopy, withoutUndefined } from '../../define/json/copy.js';
import type { LoopSpec } from '../../define/loop.js';
import { lineUpGuards } from '../../states/guards/lineup.js';
import { resolveLineage } from '../../states/work/env.js';
import type { Checkpoint } from '../../store/steps.js';

/**
 * The error for a stored run that can't go on with today's loop. The run may still need an action, child, var, guard or
 * state of a flow that is gone, or params that the schema now rejects, or an attachment that has changed. You can still
 * cancel that run, deny its approval, and edit or erase its message.
 */
export class MismatchError extends Error {
  override readonly name = 'MismatchError';
  /** Lets a program recognise this error without `instanceof`. */
  readonly code = 'mismatch';
}

export function checkSameLoop(root: LoopSpec, { run }: { readonly run: Pick<RunFacts, 'id' | 'loop'> }): void {
  if (root.name !== run.loop)
    throw new MismatchError(`The run "${run.id}" belongs to the loop "${run.loop}", not to "${root.name}".`);
}

/**
 * Updates a checkpoint with today's guards, and with the default of any var that the loop has gained. Throws if the run
 * no longer fits the loop. `denied` is the id of an approval that is about to be denied, whose action is then not
 * needed.
 */
export async function reconcileCheckpoint(
  root: LoopSpec,
  shared: readonly GuardSpec[],
  checkpoint: Checkpoint,
  denied?: string,
): Promise<Checkpoint> {
  const { context } = checkpoint;
  const lineage = resolveLineage(root, context);
  const loop = lineage.at(-1) as LoopSpec;
  refuse(loop, context, [
    ...findChildDifferences(lineage, context),
    ...findFlowDifferences(loop, checkpoint),
    ...(denied !== undefined && context.wait?.waitId === denied ? [] : await findActionDifferences(loop, context)),
    ...findGuardDifferences(lineUpGuards(lineage, shared, context.run.settings), checkpoint),
  ]);
  const children = context.children.map((child) =>
    'start' in child ? { ...child, start: reconcile(resolveLineage(root, child.start), shared, child.start) } : child,
  );
  const loaded = context.loaded.filter((name) => loop.actions.has(name));
  return { ...checkpoint, context: { ...reconcile(lineage, shared, context), children, loaded } };
}

/**
 * Adds today's new guards to a run that is opened only to be cancelled. Guards that are gone stay listed, and so
 * withhold any answer from `finalize`.
 */
export function withAddedGuards(root: LoopSpec, shared: readonly GuardSpec[], checkpoint: Checkpoint): Checkpoint {
  const { context } = checkpoint;
  if (context.run.parentId) return checkpoint;
  const { guards, settings } = context.run;
  const added = lineUpGuards([root], shared, settings).filter(({ name }) => !guards.some((had) => had.name === name));
  const run = { ...context.run, guards: [...guards, ...added.map(({ ref }) => ref)] };
  return { ...checkpoint, context: { ...context, run, vars: frozenCopy({ ...root.vars, ...context.vars }, 'vars') } };
}

function reconcile<Start extends RunStart>(
  lineage: readonly LoopSpec[],
  shared: readonly GuardSpec[],
  start: Start,
): Start {
  const loop = lineage.at(-1) as LoopSpec;
  const { run, vars } = start;
  refuse(loop, start, findVarDifferences(loop, start));
  const gained = Object.entries(loop.vars).filter(([key]) => !(key in run.declaredVars) && !(key in vars));
  return {
    ...start,
    run: withoutUndefined({
      ...run,
      guards: lineUpGuards(lineage, shared, run.settings).map(({ ref }) => ref),
      flow: findFlowFact(loop),
    }),
    vars: frozenCopy({ ...vars, ...Object.fromEntries(gained) }, 'vars'),
  };
}

/**
 * Lists the run's guards that this process lacks, such as one of the runtime's. The run must not go on without them
 * unnoticed.
 */
function findGuardDifferences(guards: readonly GuardSpec[], { phase, point, context: { run } }: Checkpoint): string[] {
  return run.guards
    .filter(({ name, advisory }) => !advisory || (point && phase === name))
    .filter(
      ({ name, at }) => !guards.some((guard) => guard.name === name && at.every((point) => guard.at.includes(point))),
    )
    .map(({ name, at }) => `neither it nor the runtime has the guard "${name}" at ${at.join(' and ')}`);
}

function refuse(loop: LoopSpec, { run }: RunStart, differences: readonly string[]): void {
  if (differences.length === 0) return;
  throw new MismatchError(
    `The loop "${loop.name}" no longer fits the run "${run.id}": ${differences.join('; ')}. Resume it with the earlier definition.`,
  );
}

/**
 * Says if today's flow lacks the run's state. That doesn't matter if the run is ending, or if the state was already
 * lost when it began.
 */
function findFlowDifferences({ flow }: LoopSpec, { context }: Checkpoint): string[] {
  const stored = context.flows?.kept.find(({ loop }) => loop === context.run.loop)?.snapshot ?? context.flow;
  if (!stored || stored.isLost || context.outcome) return [];
  if (!flow) return ['it has no flow'];
  return flow.restore(stored).isLost ? [`its flow has no state "${nameState(stored.value)}"`] : [];
}

function findChildDifferences(lineage: readonly LoopSpec[], context: LoopContext): string[] {
  const names = new Set(listPendingChildren(context).map(({ run }) => run.loop));
  const has = (name: string): boolean =>
    lineage.at(-1)?.children.has(name) || lineage.some((loop) => loop.name === name);
  return [...names].filter((name) => !has(name)).map((name) => `it has no child "${name}"`);
}

/**
 * Lists the verified calls that today's actions can't take. Finished calls don't need their action, and later ones have
 * yet to be verified.
 */
async function findActionDifferences(loop: LoopSpec, context: LoopContext): Promise<string[]> {
  const { history, call, action: verified, outcome } = context;
  const pending = new Set([
    ...(verified && !outcome ? [call] : []),
    ...callsSideBySide(context).map((entry) => entry.call),
  ]);
  const differences: string[] = [];
  for (const chosen of lastTurn(history).calls.filter((_, index) => pending.has(index))) {
    const { action } = chosen;
    const checked = await loop.actions.get(action)?.shape.check(argsOf(chosen));
    if (!checked) differences.push(`it has no action "${action}"`);
    else if (!checked.ok)
      differences.push(`"${action}" no longer takes the params that were chosen (${checked.problem})`);
  }
  return differences;
}

function findVarDifferences(loop: LoopSpec, { vars, run }: RunStart): string[] {
  return Object.entries(run.declaredVars).flatMap(([key, was]) => {
    if (!(key in loop.vars)) return `it has no var "${key}"`;
    const now = loop.varKinds[key];
    return was && now && was !== now && nameJsonType(vars[key]) === was
      ? `the var "${key}" was a ${was}, and is now a ${now}`
      : [];
  });
}
