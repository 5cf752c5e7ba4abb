// The params that an approver writes for an `editable` action.
import { lastTurn } from '../../../machines/history.js';
import type { JsonObject } from '../../../machines/json.js';
import type { ActionSpec } from '../../define/action.js';
import { frozenCopy, toShownJson } from '../../define/json/copy.js';
import type { Checked } from '../../define/schema/schema.js';
import { isSameJson } from '../../store/var-changes.js';
import type { StageEnv } from './env.js';

/**
 * Chooses the params to show an approver who may change them. What the approver writes passes the schema again, so they
 * must be shown values that the schema leaves as they are. If it turns dollars into cents, for example, they are shown
 * the model's dollars.
 */
export async function chooseEditableParams(action: ActionSpec, args: JsonObject, params: unknown): Promise<JsonObject> {
  const shown = toShownJson(params) as JsonObject;
  const again = await action.shape.check(shown);
  return again.ok && isSameJson(toShownJson(again.value), shown) ? shown : args;
}

/** Gives the call's new arguments, and what its schema makes of them. */
export function checkEdit(
  written: JsonObject,
  { context, loop }: Pick<StageEnv, 'context' | 'loop'>,
): { args: JsonObject; checked: Checked | Promise<Checked> } {
  const { wait, history, call: index } = context;
  const call = lastTurn(history).calls[index];
  const action = loop.actions.get(call?.action ?? '');
  const refuse = (problem: string) => ({ args: written, checked: { ok: false, problem } }) as const;
  if (!call || !action?.editable || wait?.kind !== 'approval') return refuse('The action is not editable.');
  const shown = wait.params as JsonObject;
  const isParam = (key: string): boolean =>
    Object.hasOwn(Object(action.shape.json.properties), key) || Object.hasOwn(call.args, key);
  // The approval's rule may have added values, such as a diff, and left out the params that those stand for.
  const added = Object.keys(shown).filter((key) => !isParam(key));
  const changed = added.find((key) => Object.hasOwn(written, key) && !isSameJson(written[key], shown[key]));
  if (changed !== undefined) return refuse(`${changed}: it is only shown, and can't be changed`);
  const covered = Object.entries(call.args).filter(
    ([key]) => action.shownByApproval?.includes(key) && !Object.hasOwn(shown, key),
  );
  const own = Object.entries(written).filter(([key]) => !added.includes(key));
  const args = frozenCopy<JsonObject>(Object.fromEntries([...covered, ...own]), 'params');
  return { args, checked: action.shape.check(args) };
}
