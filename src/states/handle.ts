import { stepIdOf } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import type { Failure } from '../../machines/outcome.js';
import { startDeadline, unlessAborted } from '../define/abort.js';
import type { ActionSpec } from '../define/action.js';
import { isBuiltInRecall } from '../define/built-in-actions.js';
import { toFailure } from '../define/json/failure.js';
import { findResult } from '../model/prompt/cleared.js';
import { collectFiles, writeResult } from '../model/prompt/history.js';
import { acceptOp, boundFeedback } from './work/accept-op.js';
import { findCallAtWork, loadParams } from './work/call-at-work.js';
import { checkCrashLimit } from './work/crash-limit.js';
import type { StageEnv } from './work/env.js';
import { buildHookContext } from './work/hook-context.js';
import { ChangedParamsError } from './work/params.js';

export async function handle(env: StageEnv): Promise<LoopEvent> {
  const { io } = env;
  const atWork = findCallAtWork(env);
  if (!atWork) throw new Error(`Loop "${env.loop.name}" no longer has the action that was chosen.`);
  const { call, action } = atWork;
  if (isBuiltInRecall(action)) return recallResult(env, String(call.args.id));
  if (action.client) return waitForPage(action, env);
  const crashes = checkCrashLimit(action.name, io);
  if (crashes) return reportUnknownOutcome(crashes);
  if (io.cutOffs > 0 && !action.idempotent) {
    return reportUnknownOutcome({ name: 'InterruptedError', message: `"${action.name}" was cut off by a crash.` });
  }

  let params: unknown;
  try {
    params = await loadParams(env, call, action);
  } catch (thrown) {
    if (!(thrown instanceof ChangedParamsError)) throw thrown;
    return { type: 'handler.failed', error: toFailure(thrown), feedback: `Not done. ${thrown.message} Call it again.` };
  }
  // The run may have been cancelled since this stage began.
  io.signal.throwIfAborted();
  const timeout = action.timeoutMs === undefined ? undefined : startDeadline(action.timeoutMs, `"${action.name}"`);
  const signal = timeout ? AbortSignal.any([io.signal, timeout.signal]) : io.signal;
  const run = (): unknown => action.handle({ ...buildHookContext(env, signal), params });
  let returned: unknown;
  try {
    returned = await (timeout ? unlessAborted(run, signal) : run());
  } catch (thrown) {
    const error = toFailure(thrown);
    if (timeout?.signal.aborted && !action.idempotent) return reportUnknownOutcome(error);
    return {
      type: 'handler.failed',
      error,
      feedback: await boundFeedback(`The action failed: ${error.message}`, env),
    };
  } finally {
    timeout?.clear();
  }
  return acceptOp(returned, `The handler of "${action.name}"`, env);
}

function waitForPage({ name, timeoutMs }: ActionSpec, { context }: StageEnv): LoopEvent {
  const wait = {
    waitId: stepIdOf(context),
    kind: 'client',
    action: name,
    params: context.action?.params ?? {},
  } as const;
  return { type: 'op.Wait', wait: timeoutMs === undefined ? wait : { ...wait, deadline: Date.now() + timeoutMs } };
}

function recallResult({ context }: StageEnv, id: string): LoopEvent {
  const notes = findResult(context.history, id);
  if (!notes)
    return { type: 'op.Continue', feedback: 'No result has that id. Use the one in a line that says "Cleared".' };
  return {
    type: 'op.Continue',
    feedback: writeResult(notes.filter(({ kind }) => kind === 'feedback')),
    ...collectFiles(notes),
  };
}

export function reportUnknownOutcome(error: Failure): LoopEvent {
  const feedback = `${error.message} Its outcome is unknown: it may have taken effect. With the outcome unknown, check before you repeat it.`;
  return { type: 'handler.failed', error, feedback, isUnknown: true };
}
