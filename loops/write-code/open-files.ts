// The files that the run may change, as it last saw them. Their secrets stay on the disk.
import { confine, nameIn } from '../shared/folder/confine.js';
import { maskFile } from '../shared/folder/files.js';
import { gitignored } from '../shared/folder/gitignore.js';
import { node } from '../shared/folder/node.js';
import { holdsPrivateKey } from '../shared/folder/secrets.js';
import { hashOf, readTarget, type Target } from '../shared/folder/target.js';
import { readText } from '../shared/text.js';

export const MAX_CODE_LENGTH = 200_000;

/** The vars that say what the run knows of the files. */
type FileVars = { root: string | null; target: Target | null; code: string | null; files: OpenFile[] };

export type OpenFile = {
  path: string;
  /** Of its bytes; null while there is no file. */
  hash: string | null;
  /** Its text, masked and with LF line endings. */
  code: string | null;
  /** `code` as the run found it. It is left out until the run writes the file. */
  original?: string | null;
  /** The model has seen only the lines that a search showed, so it may edit the file but not replace it. */
  glimpsed?: boolean;
};

/** A file that the run hasn't seen is taken to be new. Throws a message for the model if it may not be changed. */
export function fileAt({ root, target, code, files }: FileVars, named: string | undefined): OpenFile {
  if (!named && !target) throw new Error('Name the file in "path".');
  const path = named ? nameIn(root as string, node('path').resolve(root as string, named)) : (target as Target).path;
  if (target && path !== target.path) throw new Error(`The user lets you change only ${target.path}.`);
  return files.find((file) => file.path === path) ?? { path, hash: target?.hash ?? null, code };
}

/** The vars in which these replace what was known of them. */
export function withFiles(vars: FileVars, changed: readonly OpenFile[]): Pick<FileVars, 'files' | 'target' | 'code'> {
  const files = [...new Map([...vars.files, ...changed].map((file) => [file.path, file])).values()];
  const out = files.find(({ path }) => path === vars.target?.path);
  return {
    files,
    target: vars.target && out ? { ...vars.target, hash: out.hash } : vars.target,
    code: out ? out.code : vars.code,
  };
}

/** The file as it is now: the same object if nothing has changed it. */
export async function refreshed(root: string, file: OpenFile): Promise<OpenFile> {
  const { hash, text } = await readSource(root, file.path);
  return hash === file.hash ? file : { ...file, hash, code: text && maskFile(file.path, text) };
}

/** With its secrets. Throws if writing its text back would damage it. */
export async function readSource(root: string, path: string): Promise<{ hash: string | null; text: string | null }> {
  const bytes = await readTarget({ root, path, hash: null });
  if (!bytes) return { hash: null, text: null };
  const file = { name: path, open: () => new Blob([new Uint8Array(bytes)]).stream() };
  const { text, truncated } = await readText(file, { maxLength: MAX_CODE_LENGTH });
  if (truncated) throw new Error(`${path} is longer than ${MAX_CODE_LENGTH} characters, too long to revise.`);
  if (text.includes('\ufffd') && !bytes.includes('\ufffd'))
    throw new Error(`${path} is not UTF-8, and revising it would damage it. Save it as UTF-8 first.`);
  if (holdsPrivateKey(text)) throw new Error(`${path} holds a private key, so it is off limits.`);
  return { hash: hashOf(bytes), text: text.replaceAll('\r\n', '\n') };
}

/** Throws unless the model may read the file, by this very name: an approval must name what it changes. */
export async function checkPath({ root, target }: FileVars, path: string): Promise<void> {
  // The user has named it.
  if (target || root === null) return;
  const { named, real } = await confine(root, path);
  if (named !== real) throw new Error(`${path} is a link. Use the file's own path, ${nameIn(root, real)}.`);
  if (await gitignored(root)(real, false)) throw new Error(`${path} is an ignored path, so it is off limits.`);
}
