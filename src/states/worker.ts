import type { LoopEvent } from '../../machines/loop/events.js';
import type { Failure } from '../../machines/outcome.js';
import { toError, toFailure } from '../define/json/failure.js';
import type { LoopSpec } from '../define/loop.js';
import { approval } from './approval.js';
import { compact } from './compact.js';
import { deferred } from './deferred.js';
import { due } from './due.js';
import { finalize } from './finalize.js';
import { performWithFlow } from './flow/around-stage.js';
import { performInFork } from './fork.js';
import { gate } from './gate.js';
import { guard } from './guard.js';
import { handle } from './handle.js';
import { init } from './init.js';
import { join } from './join.js';
import { llm } from './llm.js';
import { postIteration } from './post-iteration.js';
import { prompt } from './prompt.js';
import { remember } from './remember.js';
import { start } from './start.js';
import { steered } from './steered.js';
import { summary } from './summary.js';
import { verify } from './verify.js';
import { waiting } from './waiting.js';
import { CitingIO } from './work/citing-io.js';
import { checkHookCrashLimit } from './work/crash-limit.js';
import { type Resources, resolveLineage, type StageEnv } from './work/env.js';
import { runUnderFinalDeadline } from './work/final-deadline.js';
import { isClosingWork, type Perform, type WorkerStage } from './work/perform.js';
import { Screen, withRedactedSteers } from './work/screen.js';

const stages: Record<WorkerStage, (env: StageEnv) => Promise<LoopEvent>> = {
  start,
  init,
  prompt,
  compact,
  llm,
  verify,
  approval,
  gate,
  handle,
  join,
  waiting,
  postIteration,
  steered,
  due,
  guard,
  finalize,
  summary,
  remember,
  deferred,
};

/**
 * The worker yields to the event loop after this many stages. If models and handlers never wait, nothing else would let
 * a timer, a request or Ctrl-C through.
 */
const STAGES_BETWEEN_PAUSES = 256;

/** Does any stage of any run in the tree under `resources.root`, from that run's context alone. */
export function createWorker(resources: Resources): Perform {
  const callbacks: StageEnv['deferred'] = new Map();
  let performed = 0;
  return async (task, io) => {
    const { stage, context, post, above } = task;
    const ending = isClosingWork(task);
    const crashes = checkHookCrashLimit(stage, io);
    if (crashes) throw toError(crashes);
    if (!ending && ++performed % STAGES_BETWEEN_PAUSES === 0) {
      await new Promise((resolve) => setTimeout(resolve));
      io.signal.throwIfAborted();
    }
    const lineage = resolveLineage(resources.root, context);
    const screen = new Screen(context, lineage, resources);
    const citing = new CitingIO(io, screen);
    const env: StageEnv = {
      context: withRedactedSteers(context, lineage, screen),
      post,
      above,
      loop: lineage.at(-1) as LoopSpec,
      screen,
      lineage,
      resources,
      io: citing,
      emitting: [],
      deferred: callbacks,
    };
    const work = (now: StageEnv): Promise<LoopEvent> =>
      ending ? runUnderFinalDeadline(now, (timed) => perform(stage, timed)) : perform(stage, now);
    const { flow } = env.loop;
    const event = await (flow && task.flow ? performWithFlow(stage, flow, task.flow, env, work) : work(env));
    return citing.sources.length > 0 ? { ...event, sources: citing.sources } : event;
  };
}

async function perform(stage: WorkerStage, env: StageEnv): Promise<LoopEvent> {
  let event: LoopEvent;
  try {
    event = await (performInFork(stage, env) ?? stages[stage](env));
  } catch (thrown) {
    throw env.screen.knownMask ? toError(maskFailure(toFailure(thrown), env)) : thrown;
  }
  if ('error' in event && event.error) event = { ...event, error: maskFailure(event.error, env) };
  // A job that was just started may stream for as long as it runs, which mustn't keep its wait from opening.
  if (env.emitting.length > 0 && event.type !== 'op.Wait') await Promise.all(env.emitting);
  return event;
}

/**
 * Masks the secrets in an error's message, which often quotes what the code was given, such as a URL with its token.
 */
function maskFailure(failure: Failure, { screen }: StageEnv): Failure {
  return { ...failure, message: screen.mask(failure.message) };
}
