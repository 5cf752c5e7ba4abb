// Checks whether this process can go on with a run. A response that it couldn't act on must not use up the wait.
import type { Json, JsonObject } from '../../machines/json.js';
import type { LoopContext } from '../../machines/loop/context.js';
import { toFailure } from '../define/json/failure.js';
import type { LoopSpec } from '../define/loop.js';
import { checkPrices, chooseTiers, explainUnknownModel, NO_MODEL } from '../model/tiers.js';
import { checkOutput, withOutput } from '../states/waiting.js';
import { toOpEvent } from '../states/work/accept-op.js';
import { checkResult } from '../states/work/client-result.js';
import { checkEdit } from '../states/work/edit-params.js';
import type { StageEnv } from '../states/work/env.js';
import { explainMissingDeps, type Resources, resolveLineage } from '../states/work/env.js';
import type { Reply, WaitResponse } from '../states/work/perform.js';
import { type Checkpoint, isEnded } from '../store/steps.js';
import { MismatchError } from './resume/compatible.js';
import { checkResponse, noSuchWait, RespondError } from './session/waits.js';

type ReadyResources = Pick<Resources, 'root' | 'tiers' | 'guards' | 'deps'>;

/**
 * Returns why a run can't go on here with that response, or undefined if it can. `contexts` lists the run's ancestors
 * from the root, and then the run.
 */
function explainUnready(
  means: ReadyResources,
  contexts: readonly LoopContext[],
  response?: WaitResponse,
): string | undefined {
  const endsOrDefers = response !== undefined && 'type' in response && response.type !== 'op.Continue';
  for (const context of contexts) {
    const loop = resolveLineage(means.root, context).at(-1) as LoopSpec;
    const tiers = chooseTiers(means.tiers, context.run.model);
    const lack = explainMissingDeps(loop, means.deps) ?? explainUnknownModel(tiers, context.run.model);
    if (lack) return lack;
    try {
      if (context.run.settings.budget.usd !== undefined) checkPrices(tiers, loop.name);
    } catch (thrown) {
      return toFailure(thrown).message;
    }
    const isLast = context === contexts.at(-1);
    const takesTurn = isLast && context.wait ? !endsOrDefers : context.prompt !== null && !context.outcome;
    if (takesTurn && tiers.main.length === 0 && !loop.config.offlineModel) return NO_MODEL;
  }
  return undefined;
}

/** Throws unless the last of these runs could act here on this response or, if there is none, on its deadline. */
export function checkAnswer(means: ReadyResources, contexts: readonly LoopContext[], response?: WaitResponse): void {
  const context = contexts.at(-1) as LoopContext;
  const refuse = (why: string): RespondError =>
    new RespondError(`The wait "${context.wait?.waitId}" stays open. ${why}`);
  const why = explainUnready(means, contexts, response);
  if (why) throw refuse(why);
  if (!response) return;
  const lineage = resolveLineage(means.root, context);
  const loop = lineage.at(-1) as LoopSpec;
  if (!('type' in response)) checkValues(response, { context, loop });
  if (!('type' in response)) return;
  try {
    const checked = checkOutput(response, loop);
    // An async schema can't be checked here, so the `waiting` stage checks it once the wait is over.
    if (!(checked instanceof Promise)) withOutput(response, checked);
    const event = toOpEvent(response, 'The response', { context, lineage, loop, resources: means });
    const refusal = event.type === 'op.Spawn' && event.children.find(({ run }) => run.refusal)?.run.refusal;
    if (refusal) throw refusal;
  } catch (thrown) {
    throw refuse(toFailure(thrown).message);
  }
}

/**
 * Throws if a reply's params or result don't fit their schema. An async schema is checked later, once the wait is over.
 */
function checkValues(reply: Reply, env: Pick<StageEnv, 'context' | 'loop'>): void {
  const { params, result } = reply as { params?: JsonObject; result?: Json };
  const checked = params ? checkEdit(params, env).checked : result !== undefined && checkResult(result, env);
  if (!checked || checked instanceof Promise || checked.ok) return;
  const what = params ? 'The params are' : 'The result is';
  throw new RespondError(`${what} not valid, so the wait stays open: ${checked.problem}`, 'invalid');
}

type Answer = { readonly waitId: string; readonly response: WaitResponse };

/**
 * Throws unless the stored runs that would go on at once can do so in this process. Any process may open a run that
 * only waits.
 */
export function checkOpening(means: ReadyResources, standing: readonly Checkpoint[], answer: Answer | undefined): void {
  const upTo = (context: LoopContext): LoopContext[] => {
    const parent = standing.find((above) => above.context.run.id === context.run.parentId);
    return parent ? [...upTo(parent.context), context] : [context];
  };
  if (answer) {
    const context = standing.find(({ context: { wait } }) => wait?.waitId === answer.waitId)?.context;
    if (!context?.wait) throw noSuchWait(answer.waitId);
    checkAnswer(means, upTo(context), checkResponse(context.wait, answer.response));
  }
  for (const { phase, context } of standing) {
    const rests =
      phase === 'delegating' || (context.wait && (context.wait.deadline ?? Number.POSITIVE_INFINITY) >= Date.now());
    const why = !rests && !isEnded(phase) && explainUnready(means, upTo(context));
    if (why) throw new MismatchError(`The run "${context.run.id}" can't go on in this process. ${why}`);
  }
}
