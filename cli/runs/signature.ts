// A store can arrive with a cloned repository, and an exported run by mail. A config names code to run and a server to
// send a key to, so it is obeyed only if this user wrote it: it is signed with a secret that stays in their home.
import { createHmac, randomBytes } from 'node:crypto';
import { linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { type BuildConfig, serialized } from './build-config.js';

const SECRET_BYTES = 32;

function secretPath(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'loopchart', 'secret');
}

/** Nothing where the home folder can't be written. Such a run can still be continued, with flags. */
export function sign(config: BuildConfig): string | undefined {
  return signature(config) ?? (makeSecret() ? signature(config) : undefined);
}

export function isSigned(config: BuildConfig, given: unknown): boolean {
  return given !== undefined && given === signature(config);
}

function signature(config: BuildConfig): string | undefined {
  try {
    const secret = readFileSync(secretPath());
    return secret.length < SECRET_BYTES
      ? undefined
      : createHmac('sha256', secret).update(serialized(config)).digest('hex');
  } catch {
    return undefined;
  }
}

function makeSecret(): boolean {
  try {
    const path = secretPath();
    const draft = `${path}.${process.pid}`;
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(draft, randomBytes(SECRET_BYTES), { mode: 0o600 });
    try {
      // A link appears whole or not at all, so first runs that start together agree on one secret.
      linkSync(draft, path);
    } finally {
      rmSync(draft);
    }
    return true;
  } catch (thrown) {
    return (thrown as NodeJS.ErrnoException).code === 'EEXIST';
  }
}
