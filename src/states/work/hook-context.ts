import { isHeldToSchema } from '../../../machines/attempts.js';
import { type FlowState, toFlowState } from '../../../machines/flow.js';
import { argsOf, lastTurn, listFeedback } from '../../../machines/history.js';
import { type LoopContext, stepIdOf } from '../../../machines/loop/context.js';
import type { Previous } from '../../../machines/thread.js';
import type { Forge, ForgeRequest, LoopCtx, TemplateScope } from '../../define/context.js';
import type { Perception } from '../../define/events.js';
import { frozenCopy, toShownJson } from '../../define/json/copy.js';
import { maskFields } from '../../define/secrets/taken.js';
import { forge } from '../../model/forge/forge.js';
import { createEmitter } from './emitter.js';
import { callerOf, getTurnModel, type StageEnv } from './env.js';

export function buildHookContext(env: StageEnv, signal: AbortSignal = env.io.signal): LoopCtx {
  const { context, resources } = env;
  const { run, background } = context;
  const view = resources.conversation?.view;
  const previous = background.previous ?? view?.previous.find(({ loop }) => loop === run.loop);
  return {
    input: run.input,
    vars: frozenCopy(context.vars, 'vars'),
    options: frozenCopy(context.options, 'options'),
    deps: resources.deps,
    attachments: resources.attachments,
    iteration: context.iteration,
    maxIterations: run.settings.maxIterations,
    timeline: Object.freeze(context.timeline),
    last: findLastAction(context),
    previous: previous && frozenCopy<Previous>(previous, 'previous'),
    conversation: env.screen.conversation?.exchanges ?? [],
    flow: viewFlow(context),
    perception: (context.guards.perception as { latest: Perception | null } | undefined)?.latest ?? undefined,
    effects: resources.recorded ? 'recorded' : 'live',
    offline: resources.tiers.main.length === 0,
    signal,
    runId: run.id,
    thread: run.thread,
    stepId: stepIdOf(context),
    emit: createEmitter(env, signal),
    forge: createForge(env, signal),
    redact: env.screen.redact,
  };
}

export function buildTemplateScope({ context, resources }: StageEnv): TemplateScope {
  return {
    input: context.run.input,
    vars: frozenCopy(context.vars, 'vars'),
    options: frozenCopy(context.options, 'options'),
    iteration: context.iteration,
    maxIterations: context.run.settings.maxIterations,
    feedback: listFeedback(lastTurn(context.history)).at(-1) ?? '',
    timeline: Object.freeze(context.timeline),
    flow: viewFlow(context),
    attachments: resources.attachments.map((attachment) => attachment.name),
  };
}

export function createForge(env: StageEnv, signal: AbortSignal = env.io.signal): Forge {
  const { context, resources, io } = env;
  const { run, timeline, background } = context;
  return (request) =>
    forge(maskRequest(request, env), {
      emit: io.emit,
      spend: io.spend,
      isOverBudget: io.isOverBudget,
      tiers: resources.tiers,
      nonce: run.nonce,
      heldToSchema: isHeldToSchema(context.attempts) ? getTurnModel(env) : undefined,
      maxAttempts: run.settings.maxAttempts,
      outageMs: run.settings.outageMs,
      caller: callerOf(env),
      timeline,
      memories: background.memories ?? [],
      signal,
    });
}

/** Masks the known secrets in a forge call, since a hook may well pass it the input or a result that quotes it. */
function maskRequest<Value>(
  request: ForgeRequest<Value>,
  { screen: { knownMask: mask } }: StageEnv,
): ForgeRequest<Value> {
  if (!mask) return request;
  const data = request.data === undefined ? undefined : maskFields(toShownJson(request.data), mask, true);
  return { ...request, prompt: maskFields(request.prompt, mask, true), data };
}

/** Returns the call before the current one, for `ctx.last`. With an `offset` of 1, it returns the current call. */
export function findLastAction({ history, call, iteration }: LoopContext, offset = 0): LoopCtx['last'] {
  const current = lastTurn(history);
  const done = current.iteration === iteration ? Math.min(call + offset, current.calls.length) : current.calls.length;
  const turn = done > 0 ? current : history.at(-2);
  const index = done > 0 ? done - 1 : (turn?.calls.length ?? 0) - 1;
  const last = turn?.calls[index];
  if (!turn || !last) return undefined;
  const denied = turn.notes.some((note) => note.kind === 'feedback' && note.call === index && note.denied);
  return {
    name: last.action,
    params: argsOf(last),
    feedback: listFeedback(turn, index).at(-1),
    ...(denied && { denied }),
  };
}

function viewFlow({ flow }: LoopContext): FlowState | undefined {
  // Most snapshots have nothing to leave out, and are frozen already.
  return flow && frozenCopy<FlowState>(flow.history || flow.isLost ? toFlowState(flow) : flow, 'flow');
}
