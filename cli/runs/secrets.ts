// What the commands print of a run passes through here.
import type { Run, RunEvent, RunResult } from 'loopchart';
import { RunSecrets } from '../../src/define/secrets/run-secrets.js';
import { readText } from '../read-text.js';

const known = new WeakMap<object, RunSecrets>();
/** These are large or many, and none is printed as it is. */
export const UNPRINTED: readonly RunEvent['type'][] = ['forge', 'prompt', 'stream.delta'];

/** The secrets of a run at work, which grow as it goes. Ask before it has started. */
export function secretsOfRun(run: Run): RunSecrets {
  const found = known.get(run);
  if (found) return found;
  const { context } = run.actor.getSnapshot();
  const secrets = new RunSecrets().learnInput(context.run).learn(context);
  known.set(run, secrets);
  run.events$.subscribe((event) => UNPRINTED.includes(event.type) || secrets.learn(event));
  return secrets;
}

/** The answer and the output are what the user asked for, so they lose only what a `redact` took out. */
export function printable(result: RunResult, secrets: RunSecrets): RunResult {
  const { answer, output } = result;
  return { ...secrets.learn(result).mask(result), ...secrets.maskRedacted({ answer, output }) };
}

/** What `--secrets` names. On the command line itself, they would be in the shell's history. */
export async function readSecrets(path: string | undefined): Promise<string[] | undefined> {
  return path === undefined ? undefined : (await readText(path)).split(/\r?\n/);
}
