// What a fork does differently. The turn's own states know nothing of forks.
import { type Call, lastTurn } from '../../machines/history.js';
import { isAction, type LoopEvent } from '../../machines/loop/events.js';
import type { ActionSpec } from '../define/action.js';
import type { Model } from '../define/model.js';
import { askModel } from '../model/ask-model.js';
import { finalize } from './finalize.js';
import { handle, reportUnknownOutcome } from './handle.js';
import { describeExpectedReply } from './llm.js';
import { prompt } from './prompt.js';
import { buildApprovalWait, verify } from './verify.js';
import { findCallAtWork } from './work/call-at-work.js';
import { callerOf, listTurnModels, type StageEnv } from './work/env.js';
import type { WorkerStage } from './work/perform.js';
import { findRecordedResult, isWithheld, repeat, skipsFinalize } from './work/recorded.js';

/** Does the stage if a fork has changed it, and otherwise returns undefined. */
export function performInFork(stage: WorkerStage, env: StageEnv): Promise<LoopEvent> | undefined {
  const { run, thisTurn } = env.context;
  const instruction = run.edited?.instruction;
  if (stage === 'prompt' && instruction !== undefined)
    return prompt({ ...env, loop: { ...env.loop, instruction: () => instruction } });
  if (stage === 'llm' && thisTurn.reply !== undefined) return readEditedReply(thisTurn.reply, env);
  if (stage === 'verify' && env.resources.recorded) return verifyAgainstRecord(env);
  if (stage === 'handle' && env.resources.recorded) return handleFromRecord(env);
  if (stage === 'finalize' && skipsFinalize(env.loop, env.resources)) return finalizeWithoutHooks(env);
  return undefined;
}

/** Ends a fork's run without its `finalize` hooks. Only those hooks can defer work, so none is deferred either. */
function finalizeWithoutHooks(env: StageEnv): Promise<LoopEvent> {
  const { loop, io } = env;
  io.emit({
    type: 'status',
    text: `finalize did not run in this fork, since ${loop.name} doesn't set finalizeInForks.`,
  });
  return finalize({ ...env, loop: { ...loop, finalize: [] } });
}

/** Parses the reply that a fork was given, as if a model had written it under the `text` protocol. */
async function readEditedReply(text: string, env: StageEnv): Promise<LoopEvent> {
  const { context, loop, io } = env;
  const { run, iteration, vars, attempts, window } = context;
  const model: Model = {
    name: 'edited',
    async generate({ nonce }, onDelta) {
      onDelta({ type: 'text', text: text.replaceAll('{{nonce}}', nonce) });
      return { finish: 'stop', usage: { input: 0, output: 0 } };
    },
  };
  const purpose = { kind: 'turn', loop: loop.name, iteration, vars, actions: [] } as const;
  const request = { messages: [], purpose, ...callerOf(env), nonce: run.nonce, signal: io.signal };
  const models = listTurnModels(env).length;
  const expected = describeExpectedReply(env, 'text');
  const { reply, fault } = await askModel({ model, request, promptTokens: 0, expected, attempts, models }, io);
  return fault ? { type: 'llm.failed', fault, models, reply } : { type: 'llm.replied', reply, window };
}

/**
 * Verifies a call in a fork. A call that gets its recorded op needs no approval, since it doesn't run. Any other call
 * of the user's actions does.
 */
async function verifyAgainstRecord(env: StageEnv): Promise<LoopEvent> {
  const event = await verify(env);
  if (!isAction(event)) return event;
  const call = (event.turn ?? lastTurn(env.context.history)).calls[env.context.call] as Call;
  if (!isWithheld(env, env.loop.actions.get(call.action) as ActionSpec)) return event;
  const { approval = buildApprovalWait(env, call.action, event.action), ...action } = event.action;
  return { ...event, action: findRecordedResult(env, call) ? action : { ...action, approval, isNew: true } };
}

async function handleFromRecord(env: StageEnv): Promise<LoopEvent> {
  const { call, action } = findCallAtWork(env) ?? {};
  if (!call || !action || !isWithheld(env, action)) return handle(env);
  const recorded = findRecordedResult(env, call, env.context.call);
  if (recorded) return repeat(recorded, call, env);
  if (env.context.action?.isNew) return handle(env);
  // Only a sibling of the forked run gets here, with a call that was under way and never ended in the original.
  return reportUnknownOutcome({ name: 'InterruptedError', message: `"${action.name}" was cut off by a fork.` });
}
