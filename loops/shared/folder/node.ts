// Node's modules are fetched when they are used, so that a browser bundle can import the loops that need none.
import type * as ChildProcess from 'node:child_process';
import type * as Crypto from 'node:crypto';
import type * as Fs from 'node:fs/promises';
import type * as Path from 'node:path';
import type * as Util from 'node:util';

interface Modules {
  child_process: typeof ChildProcess;
  crypto: typeof Crypto;
  'fs/promises': typeof Fs;
  path: typeof Path;
  util: typeof Util;
}

export function node<Name extends keyof Modules>(name: Name): Modules[Name] {
  const found = globalThis.process?.getBuiltinModule?.(`node:${name}`);
  if (!found) throw new Error('Folders and commands need Node.js. Elsewhere, give the files as attachments.');
  return found as Modules[Name];
}

export function isMissing(error: unknown): boolean {
  return ['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '');
}
