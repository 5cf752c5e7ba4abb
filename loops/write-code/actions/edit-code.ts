import * as v from 'valibot';
import { replaceOnce } from '../../shared/replace-once.js';
import { approvalOf, type Context, codeProblem, writeAndCheck } from '../revision.js';
import { defineAction } from '../setup.js';

const params = v.object({
  old_text: v.pipe(
    v.string(),
    v.nonEmpty(),
    v.description('The exact text to replace. It must stand in the file once.'),
  ),
  new_text: v.string(),
});

export const editCodeAction = defineAction({
  name: 'edit_code',
  description: 'Replace one piece of the file, and run the check on the result.',
  params,
  verify: (ctx) => codeProblem(editedFile(ctx, ctx.params)),
  approval: (edit, ctx) => approvalOf(ctx, editedFile(ctx, edit)),
  handle: (ctx) => writeAndCheck(ctx, editedFile(ctx, ctx.params)),
});

export function editedFile({ vars: { code } }: Context, edit: v.InferOutput<typeof params>): string {
  if (code === null) throw new Error('There is no file yet. Write it with write_code.');
  return replaceOnce(code, edit.old_text, edit.new_text);
}
