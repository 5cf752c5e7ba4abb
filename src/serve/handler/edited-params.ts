import type { JsonObject } from '../../../machines/json.js';
import { getLoopSpec } from '../../define/loop.js';
import { checkEdit, chooseEditableParams } from '../../states/work/edit-params.js';
import { resolveLineage } from '../../states/work/env.js';
import { readStanding } from '../../store/steps.js';
import { type RunSummary, readLatest } from '../../store/store.js';
import { Refusal } from '../http.js';
import type { ApprovalWait, HandlerSettings } from './options.js';

/**
 * Passes an approver's edited params through the action's schema, so that `mayApprove` sees them as it sees the
 * model's. Otherwise a value that the schema fills in or converts could get past it. Throws a `Refusal` if they don't
 * fit.
 */
export async function readEditedParams(
  { runs, loops }: HandlerSettings,
  summary: RunSummary,
  wait: ApprovalWait,
  written: JsonObject,
): Promise<JsonObject> {
  const root = loops.find(({ name }) => name === summary.loop);
  const standing = readStanding((await readLatest(runs.store, summary.id))?.steps ?? []);
  const context = standing.find((checkpoint) => checkpoint.context.wait?.waitId === wait.waitId)?.context;
  const loop = root && context && resolveLineage(getLoopSpec(root), context).at(-1);
  const action = loop?.actions.get(wait.action);
  if (!context || !loop || !action) throw new Refusal(409, 'This approval can no longer be edited.');

  const edit = checkEdit(written, { context, loop });
  const checked = await edit.checked;
  if (!checked.ok) throw new Refusal(422, `The params are not valid, so the wait stays open: ${checked.problem}`);
  // The approval's rule may have added values of its own, such as a diff.
  const added = Object.entries(wait.params as JsonObject).filter(
    ([key]) => !Object.hasOwn(Object(action.shape.json.properties), key) && !Object.hasOwn(edit.args, key),
  );
  return { ...Object.fromEntries(added), ...(await chooseEditableParams(action, edit.args, checked.value)) };
}
