import { holdsPrivateKey } from '../shared/folder/secrets.js';
import { hashOf, readTarget, type Target } from '../shared/folder/target.js';
import { readText } from '../shared/text.js';

export const MAX_CODE_LENGTH = 200_000;

/** The file as it is now. Throws if writing its text back would damage it. */
export async function readSource(target: Target): Promise<{ target: Target; code: string | null }> {
  const bytes = await readTarget(target);
  const now = { ...target, hash: hashOf(bytes) };
  if (!bytes) return { target: now, code: null };
  const file = { name: target.path, open: () => new Blob([new Uint8Array(bytes)]).stream() };
  const { text, truncated } = await readText(file, { maxLength: MAX_CODE_LENGTH });
  if (truncated) throw new Error(`${target.path} is longer than ${MAX_CODE_LENGTH} characters, too long to revise.`);
  if (text.includes('\ufffd') && !bytes.includes('\ufffd'))
    throw new Error(`${target.path} is not UTF-8, and revising it would damage it. Save it as UTF-8 first.`);
  if (holdsPrivateKey(text)) throw new Error(`${target.path} holds a private key, so it is off limits.`);
  return { target: now, code: text.replaceAll('\r\n', '\n') };
}
