import type { LoopEvent } from '../../machines/loop/events.js';
import type { LoopSpec } from '../define/loop.js';
import { perception } from '../guards/perception.js';
import { reflection } from '../guards/reflection.js';
import { spin } from '../guards/spin.js';
import { verification } from '../guards/verification.js';
import type { Perform, WorkerStage } from '../session/perform.js';
import { approval } from '../stages/approval.js';
import { compact } from '../stages/compact.js';
import { finalize } from '../stages/finalize.js';
import { handle } from '../stages/handle.js';
import { init } from '../stages/init.js';
import { join } from '../stages/join.js';
import { llm } from '../stages/llm.js';
import { postIteration } from '../stages/post-iteration.js';
import { prompt } from '../stages/prompt.js';
import { start } from '../stages/start.js';
import { verify } from '../stages/verify.js';
import { waiting } from '../stages/waiting.js';
import { lineageOf, type Scene, type Workshop } from './scene.js';

const stages: Record<WorkerStage, (scene: Scene) => Promise<LoopEvent>> = {
  start,
  init,
  prompt,
  compact,
  llm,
  verify,
  approval,
  handle,
  join,
  waiting,
  postIteration,
  spin,
  reflection,
  verification,
  perception,
  finalize,
};

/** Does any stage of any run in the tree under `workshop.root`, from that run's context alone. */
export function createWorker(workshop: Workshop): Perform {
  return (stage, context, io) => {
    const lineage = lineageOf(workshop.root, context);
    return stages[stage]({ context, loop: lineage.at(-1) as LoopSpec, lineage, workshop, io });
  };
}
