import type { RunFacts, RunStart } from '../../../machines/loop/context.js';
import { findTaken } from '../../define/secrets/taken.js';

const none: readonly string[] = [];
const ofInput = new WeakMap<RunFacts, readonly string[]>();

/**
 * Lists the secrets that a `redact` has removed from this run's input, and from all other text that the run has had.
 */
export function listTakenSecrets({ run, secrets = none }: RunStart): readonly string[] {
  if (run.redactedInput === undefined) return secrets;
  const taken = ofInput.get(run) ?? findTaken(run.input, run.redactedInput);
  ofInput.set(run, taken);
  return secrets === none ? taken : [...taken, ...secrets];
}
