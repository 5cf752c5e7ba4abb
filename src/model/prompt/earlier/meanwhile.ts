// While a run waits, later messages of its thread may run. Its model is told which actions ran for them, so that it
// doesn't repeat those.

import type { RunFacts } from '../../../../machines/loop/context.js';
import type { Message } from '../../../../machines/prompt.js';
import { joinParagraphs, writeSection } from '../text.js';
import { clipToTokens } from '../tokens.js';
import { describeDeed } from './account.js';
import { type Deed, stripToName } from './episodes.js';

const MAX_PART_CHARS = 300;

type Request = { readonly messages: readonly Message[]; readonly tailChars: number };

/**
 * Adds the list of other runs' actions to the end of a request. This is done as the request is sent, so that the run
 * stores no copy. An earlier tail that has stayed in the prompt has a count of the actions that it listed, and gets the
 * same list again. The returned `deeds` is that count for this request, if it lists any.
 */
export function withMeanwhile(
  request: Request,
  deeds: readonly Deed[],
  { loop, nonce }: Pick<RunFacts, 'loop' | 'nonce'>,
  maxTokens: number,
): Request & { readonly deeds?: number } {
  if (deeds.length === 0 && !request.messages.some((message) => 'deeds' in message)) return request;
  let told = 0;
  function tell({ deeds: count = 0, ...message }: Message & { role: 'user' }): Message & { role: 'user' } {
    const lines = deeds
      .slice(told, count)
      .map((deed) => `- ${describeDeed(deed.loop === loop ? deed : stripToName(deed), MAX_PART_CHARS)}`);
    told = Math.max(told, count);
    if (lines.length === 0) return message;
    const heading = 'While you waited, the user sent more messages. These actions ran for them, so do not repeat them:';
    const note = writeSection('NOTE', nonce, `${heading}\n${clipToTokens(lines.join('\n'), maxTokens)}`);
    const content = joinParagraphs(message.content, note);
    const tailChars = message.tailChars ? message.tailChars + content.length - message.content.length : note.length;
    return { ...message, content, tailChars };
  }

  const messages = request.messages
    .map((message) => (message.role === 'user' && message.deeds ? tell(message) : message))
    .filter(({ role, content }) => role !== 'user' || content);
  if (told >= deeds.length) return { ...request, messages };
  const last = messages.at(-1);
  const ending = last?.role === 'user' ? last : ({ role: 'user', content: '', aside: true } as const);
  const { tailChars = 0, ...message } = tell({ ...ending, tailChars: request.tailChars, deeds: deeds.length });
  return {
    messages: [...messages.slice(0, ending === last ? -1 : undefined), message],
    tailChars,
    deeds: deeds.length,
  };
}
