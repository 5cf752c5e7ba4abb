import type { Opening } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import type { Prompt } from '../../machines/prompt.js';
import type { TemplateScope } from '../define/context.js';
import type { LoopSpec } from '../define/loop.js';
import { NO_MODEL } from '../model/tiers.js';
import { audienceOf, buildPrompt } from '../prompt/build.js';
import { templateScope } from '../worker/hook-context.js';
import { type Scene, turnModelOf, windowOf } from '../worker/scene.js';

const MAX_REPLY_RESERVE = 16_000;

export async function prompt(scene: Scene): Promise<LoopEvent> {
  const { context, loop, io } = scene;
  const model = turnModelOf(scene);
  if (!model) return { type: 'prompt.failed', error: { name: 'ModelError', message: NO_MODEL } };

  const scope = templateScope(scene);
  const opening = context.opening ?? openingOf(loop, scope);
  const built = buildPrompt({ ...context, opening }, audienceOf(loop, context, model), loop.reactive(scope).trim());

  const window = windowOf(scene);
  const turns = context.history.length - 1;
  // The last turn is summarised only when nothing else helps, since the model hasn't seen its result yet.
  const limit = turns > 1 ? promptLimitOf(window) : window * 0.95;
  if (built.tokens > limit && turns > 0) return { type: 'prompt.overflowed', opening };
  if (built.tokens > window)
    return { type: 'prompt.failed', error: { name: 'ContextOverflowError', message: whyTooLong(built, scene) } };

  io.emit({ type: 'prompt', sections: built.sections, tokens: built.tokens });
  return { type: 'prompt.ready', prompt: built, opening };
}

/** What is left of the window once there is room for the reply. */
export function promptLimitOf(window: number): number {
  return window - Math.min(window / 5, MAX_REPLY_RESERVE);
}

function openingOf(loop: LoopSpec, scope: TemplateScope): Opening {
  const query = loop.query?.(scope).trim() ?? loop.redact(scope.input);
  return {
    instruction: loop.instruction(scope).trim(),
    examples: loop.examples(scope).trim(),
    ...(query !== scope.input && { query }),
  };
}

function whyTooLong({ model, tokens, sections }: Prompt, scene: Scene): string {
  const refusal = scene.context.attempts.faults.findLast((fault) => fault.kind === 'overflow');
  const window = refusal ? `: ${refusal.message}` : ` (${Math.round(windowOf(scene))} tokens)`;
  return (
    `The prompt, about ${tokens} tokens with no history left to summarise, doesn't fit the context of ${model}${window}. ` +
    `In characters, the instruction and actions take ${sections.system + sections.tools}, the input ${sections.input} and the reactive part ${sections.tail}. ` +
    'Shorten the largest, or use a model with a larger "contextTokens".'
  );
}
