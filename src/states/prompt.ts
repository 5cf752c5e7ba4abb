import type { Opening } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import { countCleared, takeSteers } from '../../machines/loop/steering.js';
import type { Prompt } from '../../machines/prompt.js';
import type { TemplateScope } from '../define/context.js';
import { buildHistoryParts, buildPrompt, buildPromptTarget } from '../model/prompt/build.js';
import { getEarlier, nothingEarlier } from '../model/prompt/earlier/within-room.js';
import { joinParagraphs } from '../model/prompt/text.js';
import { contextTokensOf } from '../model/prompt/tokens.js';
import { NO_MODEL } from '../model/tiers.js';
import { describeFlow } from './flow/tell-model.js';
import { findGuard, readGuardState } from './guards/view.js';
import {
  computeCompactAt,
  computeThreadWindow,
  computeWindow,
  getTurnModel,
  listTurnModels,
  type StageEnv,
} from './work/env.js';
import { buildTemplateScope } from './work/hook-context.js';

const MAX_REPLY_RESERVE = 16_000;
/** The most of the window that the earlier conversation may take. A thread is summarised before it takes this much. */
const EARLIER_SHARE = 0.5;
/**
 * The share of `compactAt` that the history may always take. Otherwise a long instruction would have it shortened in
 * every turn.
 */
const MIN_HISTORY_SHARE = 0.25;

export async function prompt(env: StageEnv): Promise<LoopEvent> {
  const { loop, screen, io } = env;
  const steers = countCleared(env.context);
  const context = { ...env.context, ...takeSteers(env.context) };
  const model = getTurnModel(env);
  if (!model) return dropModel(NO_MODEL, env);

  const scope = buildTemplateScope(env);
  const opening = context.opening ?? renderOpening(env, scope);
  const target = buildPromptTarget(loop, context, model);
  const tail = {
    reactive: joinParagraphs(screen.mask(loop.reactive(scope).trim()), describeFlow(env)),
    reminders: collectReminders(env),
  };
  const { conversation } = screen;
  let built = buildPrompt({ ...context, opening }, target, tail, conversation && nothingEarlier);
  const withoutHistory = (): number =>
    buildHistoryParts(context, target).reduce((tokens, part) => tokens - part.tokens, built.tokens);

  const window = computeWindow(env);
  const turns = context.history.length - 1;
  const fault = context.attempts.faults.at(-1);
  const refused = fault?.kind === 'overflow' ? (context.prompt as Prompt).tokens : Number.POSITIVE_INFINITY;
  if (conversation) {
    const free = computePromptLimit(Math.min(window, refused)) - withoutHistory();
    const room = Math.max(0, Math.floor(Math.min(computeThreadWindow(env) * EARLIER_SHARE, free * 0.7)));
    built = buildPrompt({ ...context, opening }, target, tail, getEarlier(conversation, target, room));
  }
  const compactAt = computeCompactAt(env);
  const wanted =
    built.tokens > compactAt ? Math.max(compactAt, withoutHistory() + compactAt * MIN_HISTORY_SHARE) : compactAt;
  // The last turn is summarised only when nothing else helps, since the model hasn't seen its result yet.
  const limit = turns > 1 ? Math.min(computePromptLimit(window), wanted) : window * 0.95;
  if (built.tokens > limit || built.tokens >= refused) {
    const capacity = Math.floor(contextTokensOf(model) / context.window.scale);
    const fixed = withoutHistory();
    const hasOtherModel = listTurnModels(env).length - context.attempts.dropped.length > 1;
    // If the prompt wouldn't fit this model even with no history, try another model rather than shortening the history.
    if (fixed > capacity && (turns === 0 || hasOtherModel))
      return dropModel(explainTooLong(built, `${capacity} tokens`), env);
    if (turns > 0) return { type: 'prompt.overflowed', opening };
    // A window that was learnt from a refusal is only a guess, so the model is dropped only if this very prompt was
    // refused.
    if (fault && built.tokens === refused) return dropModel(explainTooLong(built, fault.message), env);
  }

  io.emit({ type: 'prompt', sections: built.sections, tokens: built.tokens, provider: model.provider });
  return { type: 'prompt.ready', prompt: built, opening, ...(steers > 0 && { steers }) };
}

function collectReminders(env: StageEnv): string[] {
  return env.context.run.guards.flatMap(({ name }) => {
    const guard = findGuard(name, env);
    return guard?.reminder?.(readGuardState(guard, env)) || [];
  });
}

function dropModel(message: string, env: StageEnv): LoopEvent {
  return { type: 'prompt.failed', fault: { kind: 'fatal', message }, models: listTurnModels(env).length };
}

/** What is left of the window once there is room for the reply. */
export function computePromptLimit(window: number): number {
  return window - Math.min(window / 5, MAX_REPLY_RESERVE);
}

function renderOpening({ loop, screen }: StageEnv, scope: TemplateScope): Opening {
  const own = loop.query?.(scope).trim();
  // A `query` that is exactly the input isn't masked, since its only purpose can be to show the model what `redact`
  // would remove.
  const query = own === undefined ? screen.redact(scope.input) : own === scope.input.trim() ? own : screen.mask(own);
  return {
    instruction: screen.mask(loop.instruction(scope).trim()),
    examples: screen.mask(loop.examples(scope).trim()),
    ...(query !== scope.input && { query }),
  };
}

function explainTooLong({ model, tokens, sections }: Prompt, limit: string): string {
  return (
    `The prompt, about ${tokens} tokens, doesn't fit the context of ${model} (${limit}), and no summary of the history would help. ` +
    `In characters, the instruction and actions take ${sections.system + sections.tools}, the input ${sections.input} and the reactive part ${sections.tail}. ` +
    'Shorten the largest, or use a model with a larger "contextTokens".'
  );
}
