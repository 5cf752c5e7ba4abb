// Code that kills its process would take every other run down again at each recovery.
import type { Failure } from '../../../machines/outcome.js';
import type { StageIO, WorkerStage } from './perform.js';

const MAX_CUT_OFFS = 5;

/** The stages that run a loop's own hooks or templates. A handler and a guard answer for themselves. */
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

/** Why this work isn't started again, or undefined if it is. */
export function tooManyCrashes(name: string, { cutOffs }: StageIO): Failure | undefined {
  if (cutOffs < MAX_CUT_OFFS) return undefined;
  return { name: 'InterruptedError', message: `"${name}" was cut off by ${cutOffs} crashes, and isn't started again.` };
}

export function hookCrashesTooOften(stage: WorkerStage, io: StageIO): Failure | undefined {
  return WITH_HOOKS.includes(stage) ? tooManyCrashes(stage, io) : undefined;
}
