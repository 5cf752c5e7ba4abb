import { type ContinueOp, op } from 'loopchart';
import { editedFile } from './actions/edit-code.js';
import { wholeFile } from './actions/write-code.js';
import type { Context } from './revision.js';
import type { Coding } from './setup.js';
import { readSource } from './source-file.js';

/**
 * A step that is cut off during the check has written the file, but changed no vars. This takes the file back as the
 * run's own, if it holds exactly what that step wrote; otherwise the next write would refuse to replace it.
 */
export async function recoverWrite(ctx: Context): Promise<ContinueOp<Coding> | undefined> {
  const { last, vars } = ctx;
  if (!vars.target || (last?.name !== 'write_code' && last?.name !== 'edit_code')) return undefined;
  try {
    const now = await readSource(vars.target);
    if (now.target.hash === vars.target.hash) return undefined;
    const { code, old_text, new_text } = last.params;
    const meant =
      last.name === 'write_code'
        ? wholeFile(ctx, String(code))
        : editedFile(ctx, { old_text: String(old_text), new_text: String(new_text) });
    return now.code === meant ? op.Continue({ vars: now }) : undefined;
  } catch {
    // Then it isn't what that step wrote.
    return undefined;
  }
}
