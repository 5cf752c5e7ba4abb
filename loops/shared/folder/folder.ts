import type { Dirent } from 'node:fs';
import type { Attachment } from 'loopchart';
import { confine, nameIn } from './confine.js';
import { gitignored } from './gitignore.js';
import { node } from './node.js';
import { regularFile } from './regular-file.js';
import { secretPaths } from './secrets.js';

export interface Listing {
  /** The shallowest first. */
  readonly paths: readonly string[];
  /** The walk stopped at its limit, or met a folder that it could not read. */
  readonly partial: boolean;
}

/** A folder without its ignored and secret files. */
export interface Folder {
  /** The files at or below a path. */
  list(path: string): Promise<Listing>;
  file(path: string): Promise<Attachment>;
}

const MAX_WALKED_ENTRIES = 50_000;

export function openFolder(root: string, signal: AbortSignal, maxEntries = MAX_WALKED_ENTRIES): Folder {
  const { opendir, stat } = node('fs/promises');
  const { join } = node('path');
  const isSecret = secretPaths();
  const isIgnored = gitignored(root);

  async function locate(path: string): Promise<{ real: string; isFolder: boolean }> {
    const { named, real } = await confine(root, path, isSecret);
    const stats = await stat(real).catch(() => undefined);
    const isFolder = stats?.isDirectory() ?? false;
    if ((await isIgnored(named, isFolder)) || (await isIgnored(real, isFolder)))
      throw new Error(`${path} is an ignored path, so it is off limits.`);
    if (!stats) throw new Error(`${path} does not exist.`);
    return { real, isFolder };
  }

  /** Links aren't followed: whatever they may lead to is listed under its own name. */
  async function walk(start: string): Promise<Listing> {
    const folders = [start];
    const paths: string[] = [];
    let left = maxEntries;
    let partial = false;
    for (const folder of folders) {
      signal.throwIfAborted();
      const entries: Dirent[] = [];
      try {
        for await (const entry of await opendir(folder)) {
          if (--left < 0) break;
          entries.push(entry);
        }
      } catch {
        partial = true;
      }
      for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
        const path = join(folder, entry.name);
        const name = nameIn(root, path);
        if (isSecret(name) || (await isIgnored(path, entry.isDirectory()))) continue;
        if (entry.isDirectory()) folders.push(path);
        if (entry.isFile()) paths.push(name);
      }
      if (left < 0) return { paths, partial: true };
    }
    return { paths, partial };
  }

  return {
    async list(path) {
      const { real, isFolder } = await locate(path);
      return isFolder ? walk(real) : { paths: [nameIn(root, real)], partial: false };
    },
    async file(path) {
      const { real } = await locate(path);
      return regularFile(real, nameIn(root, real));
    },
  };
}
