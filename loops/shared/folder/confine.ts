// Keeps paths inside a folder and away from its secrets.
import { isMissing, node } from './node.js';
import { secretPaths } from './secrets.js';

/** The real path of the folder that the user named. Vars keep it, so a run resumed from elsewhere finds the same one. */
export async function rootOf(dir: string): Promise<string> {
  const { realpath, stat } = node('fs/promises');
  const root = await realpath(dir).catch((cause) => {
    throw isMissing(cause) ? new Error(`The folder ${dir} does not exist.`, { cause }) : cause;
  });
  if (!(await stat(root)).isDirectory()) throw new Error(`${dir} is not a folder.`);
  if (secretPaths()(node('path').basename(root))) throw new Error(`${dir} is a folder for secrets, so it is not used.`);
  return root;
}

/** The name of an absolute path within `root`, with forward slashes. */
export function nameIn(root: string, path: string): string {
  const { relative, sep } = node('path');
  return relative(root, path).replaceAll(sep, '/');
}

/** Gives a path as it was named and as it really is, both absolute. Neither leaves `root` or is a secret. It need not exist. */
export async function confine(
  root: string,
  path: string,
  isSecret = secretPaths(),
): Promise<{ named: string; real: string }> {
  const { isAbsolute, resolve } = node('path');
  function check(absolute: string): string {
    const name = nameIn(root, absolute);
    if (name === '..' || name.startsWith('../') || isAbsolute(name)) throw new Error(`${path} is outside the folder.`);
    if (isSecret(name)) throw new Error(`${path} may hold secrets, so it is off limits.`);
    return absolute;
  }
  if (path.includes('\0')) throw new Error('A path cannot hold a NUL character.');
  const named = check(resolve(root, path));
  return { named, real: check(await followLinks(named, path)) };
}

async function followLinks(absolute: string, name: string): Promise<string> {
  const { lstat, realpath } = node('fs/promises');
  const { basename, dirname, join } = node('path');
  try {
    return await realpath(absolute);
  } catch (cause) {
    // Writing to a dangling link would create its target, wherever that is.
    if (await lstat(absolute).catch(() => false)) throw new Error(`${name} leads through a broken link.`, { cause });
    if (!isMissing(cause)) throw cause;
    return join(await followLinks(dirname(absolute), name), basename(absolute));
  }
}
