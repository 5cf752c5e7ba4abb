// Limits how often work is started again after a crash. Code that kills its process would otherwise take every other
// run down at each recovery.
import type { Failure } from '../../../machines/outcome.js';
import type { StageIO, WorkerStage } from './perform.js';

const MAX_CUT_OFFS = 5;

/** The stages that run a loop's own hooks or templates. The `handle` and `guard` stages check the limit themselves. */
const WITH_HOOKS: readonly WorkerStage[] = [
  'init',
  'prompt',
  'verify',
  'gate',
  'join',
  'postIteration',
  'finalize',
  'remember',
];

/** Returns an error if this work has been cut off too often to start again, and otherwise undefined. */
export function checkCrashLimit(name: string, { cutOffs }: StageIO): Failure | undefined {
  if (cutOffs < MAX_CUT_OFFS) return undefined;
  return { name: 'InterruptedError', message: `"${name}" was cut off by ${cutOffs} crashes, and isn't started again.` };
}

export function checkHookCrashLimit(stage: WorkerStage, io: StageIO): Failure | undefined {
  return WITH_HOOKS.includes(stage) ? checkCrashLimit(stage, io) : undefined;
}
