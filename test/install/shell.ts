import { execFile } from 'node:child_process';
import { delimiter } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** A new user's: no model, no settings, and none of the programs or scope that `npm run` lends to this repository. */
export const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) =>
        !/^(LOOPCHART_|OPENAI_|VITEST|NODE_(ENV|PATH)$|npm_(package|lifecycle|config_local_prefix))/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(delimiter)
    .filter((folder) => !folder.includes('node_modules'))
    .join(delimiter),
  NO_COLOR: '1',
};

/** Gives what the program printed. If it fails, the error has all of its output. */
export function sh(cwd, program, ...args) {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { cwd, env, maxBuffer: 2 ** 26 }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
    child.stdin.end();
  });
}
