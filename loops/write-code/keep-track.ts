import { type ContinueOp, op } from 'loopchart';
import { grepFilesAction } from '../shared/folder/actions/grep-files.js';
import { readFileAction } from '../shared/folder/actions/read-file.js';
import { maskFile } from '../shared/folder/files.js';
import { editsOf } from './actions/revisions.js';
import { changesOf } from './changes.js';
import { checkPath, fileAt, type OpenFile, readSource, refreshed, withFiles } from './open-files.js';
import { writtenFiles } from './revision.js';
import type { Coding, Context } from './setup.js';

/** How grep_files starts a line that it shows. */
const SHOWN_LINE = /^.+?(?=:\d+[:-](?: |$))/gm;

/** Keeps files as the model has just seen them, which is what its edits are made to. */
export async function noteRead({ last, vars }: Context): Promise<ContinueOp<Coding> | undefined> {
  const isRead = last?.name === readFileAction.name;
  if (!isRead && last?.name !== grepFilesAction.name) return undefined;
  const paths = isRead ? [String(last.params.path)] : [...new Set(String(last.feedback).match(SHOWN_LINE))];
  // A file that can be read but not changed is left out.
  const seen = await Promise.all(paths.map((path) => openFile(vars, path, isRead).catch(() => undefined)));
  const files = seen.filter((file) => file !== undefined);
  if (files.length === 0) return undefined;
  const isStale = writtenFiles(vars).some(({ path, hash }) =>
    files.some((now) => now.path === path && now.hash !== hash),
  );
  return op.Continue({ vars: { ...withFiles(vars, files), checked: vars.checked && !isStale } });
}

async function openFile(vars: Coding, path: string, isRead: boolean): Promise<OpenFile | undefined> {
  const file = fileAt(vars, path);
  await checkPath(vars, file.path);
  const { hash, text } = await readSource(vars.root as string, file.path);
  // What something else has done to the one file that may be replaced is never written over.
  if (text === null || (vars.target && hash !== file.hash)) return undefined;
  const glimpsed = !isRead && (hash !== file.hash || file.glimpsed === true);
  return { ...file, hash, code: maskFile(file.path, text), glimpsed };
}

/**
 * A step that is cut off during the check has written its files, but changed no vars. This takes them back as the
 * run's own, if they hold exactly what that step wrote; otherwise the next write would refuse to replace them.
 */
export async function recoverWrite(ctx: Context): Promise<ContinueOp<Coding> | undefined> {
  const files = await writtenByLastStep(ctx).catch(() => []);
  return files.length > 0 ? op.Continue({ vars: { ...withFiles(ctx.vars, files), checked: false } }) : undefined;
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
