// The files and the reasoning that a model's server has refused, in this run or an earlier one of its thread.
import { REFUSED } from '../../../machines/files.js';
import type { Message } from '../../../machines/prompt.js';
import type { Model } from '../../define/model.js';
import { hashText } from '../../model/hash.js';
import type { StageEnv } from './env.js';

/** Returns the keys of all that was refused. Each key is the model's name and a hash. */
export function findRefused({ context, resources }: StageEnv): ReadonlySet<string> {
  const { refused = [], entries = [] } = resources.conversation?.view ?? {};
  const own = Object.entries(context.window.unshown ?? {}).flatMap(([key, why]) => (why === REFUSED ? key : []));
  // A withdrawn run's entries count too.
  return new Set([...refused, ...entries.flatMap((entry) => (entry.kind === 'turn' && entry.refused) || []), ...own]);
}

export function dropRefusedReasoning(
  messages: readonly Message[],
  model: Model,
  refused: ReadonlySet<string>,
): readonly Message[] {
  if (refused.size === 0) return messages;
  return messages.map((message) =>
    refused.has(reasoningKey(message, model) ?? '') ? { ...message, echo: undefined } : message,
  );
}

/** Gives the entries for `Window.unshown` that keep these messages' reasoning out of later requests. */
export function refuseReasoning(messages: readonly Message[], model: Model): Record<string, string> {
  return Object.fromEntries(
    messages.flatMap((message) => reasoningKey(message, model) ?? []).map((key) => [key, REFUSED]),
  );
}

function reasoningKey(message: Message, { name }: Model): string | undefined {
  if (message.role !== 'assistant' || message.echo === undefined) return undefined;
  return `${name} ${hashText(JSON.stringify(message.echo))}`;
}
