// The one file that a loop may write. The user names it, never the model.
import { confine, nameIn, rootOf } from './confine.js';
import { isMissing, node } from './node.js';
import type { FolderOptions } from './options.js';
import { openRegular } from './regular-file.js';

export type Target = {
  root: string;
  path: string;
  /** Of the bytes that may be replaced; null while there is no file. */
  hash: string | null;
};

const MAX_REPLACED_BYTES = 16_000_000;

/** Throws, before any work is done, if the file may not be written. */
export async function claimTarget(root: string | null, out: string, { overwrite }: FolderOptions): Promise<Target> {
  const { basename, dirname } = node('path');
  const home = root ?? (await rootOf(dirname(out)));
  const { real } = await confine(home, root === null ? basename(out) : out);
  const target = { root: home, path: nameIn(home, real) || '.', hash: null };
  const bytes = await readTarget(target);
  if (bytes && !overwrite) throw new Error(`${out} exists. Name another file, or allow this with --overwrite.`);
  return { ...target, hash: hashOf(bytes) };
}

export async function readTarget({ root, path }: Target): Promise<Buffer | undefined> {
  const { real } = await confine(root, path);
  const file = await openRegular(real, path).catch((error) => (isMissing(error) ? undefined : Promise.reject(error)));
  try {
    if (file && (await file.stat()).size > MAX_REPLACED_BYTES) throw new Error(`${path} is too large to replace.`);
    return await file?.readFile();
  } finally {
    await file?.close();
  }
}

/** Replaces only the bytes that the run knows of, all at once. Writing the same text again changes nothing. */
export async function writeTarget(target: Target, text: string): Promise<Target> {
  const { mkdir, writeFile } = node('fs/promises');
  const present = await readTarget(target);
  const bytes = encodeLike(present, text);
  const written = { ...target, hash: hashOf(bytes) };
  if (present?.equals(bytes)) return written;
  if (hashOf(present) !== target.hash)
    throw new Error(`${target.path} was changed by something else during the run, so it is left as it is.`);

  const { real } = await confine(target.root, target.path);
  await mkdir(node('path').dirname(real), { recursive: true });
  await (present ? replace(real, bytes) : writeFile(real, bytes, { flag: 'wx' }));
  return written;
}

export function hashOf(bytes: Buffer | undefined): string | null {
  return bytes ? node('crypto').createHash('sha256').update(bytes).digest('hex') : null;
}

async function replace(path: string, bytes: Buffer): Promise<void> {
  const { access, chmod, constants, rename, rm, stat, writeFile } = node('fs/promises');
  // A rename would succeed on a read-only file too.
  await access(path, constants.W_OK);
  const { mode } = await stat(path);
  const draft = `${path}.${crypto.randomUUID()}.tmp`;
  try {
    await writeFile(draft, bytes, { flag: 'wx', mode });
    await chmod(draft, mode);
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

/** A file keeps its line endings, and the encoding that its byte order mark names. */
function encodeLike(present: Buffer | undefined, text: string): Buffer {
  const start = present?.toString('hex', 0, 3) ?? '';
  const isWide = /^(fffe|feff)/.test(start);
  const hasCrlf = present?.includes(isWide ? '\r\0\n' : '\r\n');
  const content = (isWide || start === 'efbbbf' ? '\ufeff' : '') + (hasCrlf ? text.replace(/\r?\n/g, '\r\n') : text);
  const bytes = Buffer.from(content, isWide ? 'utf16le' : 'utf8');
  return start.startsWith('feff') ? bytes.swap16() : bytes;
}
