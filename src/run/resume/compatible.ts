// Whether today's definition can go on with a stored run.
import { lastTurn } from '../../../machines/history.js';
import { kindOf } from '../../../machines/json.js';
import type { LoopContext, RunStart } from '../../../machines/loop/context.js';
import { frozenCopy } from '../../define/json/copy.js';
import type { LoopSpec } from '../../define/loop.js';
import { lineageOf } from '../../states/work/env.js';
import type { Checkpoint } from '../../store/steps.js';

export class MismatchError extends Error {
  override readonly name = 'MismatchError';
}

export function checkSameLoop(root: LoopSpec, { run }: RunStart): void {
  if (root.name !== run.loop)
    throw new MismatchError(`The run "${run.id}" belongs to the loop "${run.loop}", not to "${root.name}".`);
}

/** The checkpoint, with any var that the loop has gained at its default. Throws if it no longer fits. */
export async function reconcileCheckpoint(root: LoopSpec, checkpoint: Checkpoint): Promise<Checkpoint> {
  const { context } = checkpoint;
  const lineage = lineageOf(root, context);
  const loop = lineage.at(-1) as LoopSpec;
  refuse(loop, context, [
    ...childDifferences(lineage, context),
    ...(await actionDifferences(loop, context)),
    ...varDifferences(loop, context),
  ]);
  // A child that hasn't started is only a seed in its parent.
  const children = context.children.map((child) =>
    'seed' in child ? { seed: reconcileVars(lineageOf(root, child.seed).at(-1) as LoopSpec, child.seed) } : child,
  );
  return { ...checkpoint, context: { ...reconcileVars(loop, context), children } };
}

function reconcileVars<Start extends RunStart>(loop: LoopSpec, seed: Start): Start {
  refuse(loop, seed, varDifferences(loop, seed));
  const gained = Object.entries(loop.vars).filter(([key]) => !(key in seed.run.declaredVars) && !(key in seed.vars));
  return { ...seed, vars: frozenCopy({ ...seed.vars, ...Object.fromEntries(gained) }, 'vars') };
}

function refuse(loop: LoopSpec, { run }: RunStart, differences: readonly string[]): void {
  if (differences.length === 0) return;
  throw new MismatchError(
    `The loop "${loop.name}" no longer fits the run "${run.id}": ${differences.join('; ')}. Resume it with the earlier definition.`,
  );
}

function childDifferences(lineage: readonly LoopSpec[], { children }: LoopContext): string[] {
  const names = new Set(children.flatMap((child) => ('seed' in child ? child.seed.run.loop : [])));
  const has = (name: string): boolean =>
    lineage.at(-1)?.children.has(name) || lineage.some((loop) => loop.name === name);
  return [...names].filter((name) => !has(name)).map((name) => `it has no child "${name}"`);
}

async function actionDifferences(loop: LoopSpec, { history, call, loaded, iteration }: LoopContext): Promise<string[]> {
  const used = new Set([...history.flatMap((turn) => turn.calls.map(({ action }) => action)), ...loaded]);
  const differences = [...used].filter((name) => !loop.actions.has(name)).map((name) => `it has no action "${name}"`);
  const turn = lastTurn(history);
  const pending = turn.iteration === iteration ? turn.calls.slice(call) : [];
  for (const { action, args } of pending) {
    const checked = await loop.actions.get(action)?.shape.check(args);
    if (checked && !checked.ok)
      differences.push(`"${action}" no longer takes the params that were chosen (${checked.problem})`);
  }
  return differences;
}

function varDifferences(loop: LoopSpec, { vars, run }: RunStart): string[] {
  return Object.entries(run.declaredVars).flatMap(([key, was]) => {
    if (!(key in loop.vars)) return `it has no var "${key}"`;
    const now = loop.varKinds[key];
    return was && now && was !== now && kindOf(vars[key]) === was
      ? `the var "${key}" was a ${was}, and is now a ${now}`
      : [];
  });
}
