import { type ContinueOp, op } from 'loopchart';
import { readFileAction } from '../shared/folder/actions/read-file.js';
import { maskFile } from '../shared/folder/files.js';
import { editsOf } from './actions/revisions.js';
import { changesOf } from './changes.js';
import { checkPath, fileAt, type OpenFile, readSource, refreshed, withFiles } from './open-files.js';
import type { Coding, Context } from './setup.js';

/** Keeps a file as the model has just read it, which is what its edits are made to. */
export async function noteRead({ last, vars }: Context): Promise<ContinueOp<Coding> | undefined> {
  if (last?.name !== readFileAction.name) return undefined;
  try {
    const file = fileAt(vars, String(last.params.path));
    await checkPath(vars, file.path);
    const { hash, text } = await readSource(vars.root as string, file.path);
    // What something else has done to the one file that may be replaced is never written over.
    if (text === null || (vars.target && hash !== file.hash)) return undefined;
    return op.Continue({ vars: withFiles(vars, [{ ...file, hash, code: maskFile(file.path, text) }]) });
  } catch {
    // It can be read, but not changed.
    return undefined;
  }
}

/**
 * A step that is cut off during the check has written its files, but changed no vars. This takes them back as the
 * run's own, if they hold exactly what that step wrote; otherwise the next write would refuse to replace them.
 */
export async function recoverWrite(ctx: Context): Promise<ContinueOp<Coding> | undefined> {
  const files = await writtenByLastStep(ctx).catch(() => []);
  return files.length > 0 ? op.Continue({ vars: withFiles(ctx.vars, files) }) : undefined;
}

async function writtenByLastStep({ last, vars }: Context): Promise<OpenFile[]> {
  const edits = last && !last.denied ? (editsOf.get(last.name)?.(last.params) ?? []) : [];
  const files: OpenFile[] = [];
  for (const { file, code } of changesOf(vars, edits)) {
    const now = await refreshed(vars.root as string, file);
    if (now !== file && now.code === maskFile(file.path, code)) files.push({ original: file.code, ...now });
  }
  return files;
}
