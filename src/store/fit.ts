// Whether today's definition can go on with a stored run.
import { platform } from '#platform';
import { lastTurn } from '../../machines/history.js';
import { kindOf } from '../../machines/json.js';
import type { AttachmentRecord, LoopContext } from '../../machines/loop/context.js';
import type { Attachment } from '../define/context.js';
import type { LoopSpec } from '../define/loop.js';
import { own } from '../json/own.js';
import type { Checkpoint } from '../session/watcher.js';
import { recordOf } from '../stages/start.js';
import { lineageOf } from '../worker/scene.js';

export class MismatchError extends Error {
  override readonly name = 'MismatchError';
}

export function checkSameLoop(root: LoopSpec, { run }: LoopContext): void {
  if (root.name !== run.loop)
    throw new MismatchError(`The run "${run.id}" belongs to the loop "${run.loop}", not to "${root.name}".`);
}

/** The checkpoint, with any var that the loop has gained at its default. Throws if it no longer fits. */
export async function fitCheckpoint(root: LoopSpec, checkpoint: Checkpoint): Promise<Checkpoint> {
  const { context } = checkpoint;
  const lineage = lineageOf(root, context);
  const loop = lineage.at(-1) as LoopSpec;
  const differences = [
    ...childDifferences(lineage, context),
    ...(await actionDifferences(loop, context)),
    ...varDifferences(loop, context),
  ];
  if (differences.length > 0) {
    throw new MismatchError(
      `The loop "${loop.name}" no longer fits the run "${context.run.id}": ${differences.join('; ')}. Resume it with the earlier definition.`,
    );
  }
  const gained = Object.entries(loop.vars).filter(
    ([key]) => !(key in context.run.declaredVars) && !(key in context.vars),
  );
  return {
    ...checkpoint,
    context: { ...context, vars: own({ ...context.vars, ...Object.fromEntries(gained) }, 'vars') },
  };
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

function varDifferences(loop: LoopSpec, { vars, run }: LoopContext): string[] {
  return Object.entries(run.declaredVars).flatMap(([key, was]) => {
    if (!(key in loop.vars)) return `it has no var "${key}"`;
    const now = loop.varKinds[key];
    return was && now && was !== now && kindOf(vars[key]) === was
      ? `the var "${key}" was a ${was}, and is now a ${now}`
      : [];
  });
}

/** The attachments that the run started with: those given again, else the files at the stored paths. */
export async function reattach(
  records: readonly AttachmentRecord[],
  given: readonly Attachment[] | undefined,
): Promise<Attachment[]> {
  const unused = [...(given ?? [])];
  const attachments: Attachment[] = [];
  for (const { name, ref, sha256 } of records) {
    const index = unused.findIndex((attachment) => attachment.name === name);
    const attachment = index >= 0 ? unused.splice(index, 1)[0] : ref && platform.reopen(ref);
    if (!attachment) throw new MismatchError(`The run needs its attachment "${name}". Give it again in "attachments".`);
    if ((await recordOf(attachment)).sha256 !== sha256)
      throw new MismatchError(`The attachment "${name}" has changed since the run started.`);
    attachments.push({ name, ref: attachment.ref, open: () => attachment.open() });
  }
  return attachments;
}
