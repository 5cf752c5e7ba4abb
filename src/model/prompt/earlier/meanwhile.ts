// A run that waited let later messages pass. Its model is told what ran for them, so that it doesn't do that again.
import type { Message } from '../../../../machines/prompt.js';
import type { PromptTarget } from '../history.js';
import { paragraphs, section } from '../text.js';
import { clipToTokens } from '../tokens.js';
import { deedLine } from './account.js';
import { type Deed, nameOnly } from './episodes.js';

const MAX_PART_CHARS = 300;

type Request = { readonly messages: readonly Message[]; readonly tailChars: number };

/** It joins the tail as the request is sent, so the run stores no copy. */
export function withMeanwhile(
  request: Request,
  deeds: readonly Deed[],
  { loop, nonce }: Pick<PromptTarget, 'loop' | 'nonce'>,
  maxTokens: number,
): Request {
  if (deeds.length === 0) return request;
  const lines = deeds.map((deed) => `- ${deedLine(deed.loop === loop.name ? deed : nameOnly(deed), MAX_PART_CHARS)}`);
  const heading = 'While you waited, the user sent more messages. These actions ran for them, so do not repeat them:';
  const note = section('NOTE', nonce, `${heading}\n${clipToTokens(lines.join('\n'), maxTokens)}`);
  const { messages, tailChars } = request;
  const last = messages.at(-1);
  if (last?.role !== 'user')
    return { messages: [...messages, { role: 'user', content: note, aside: true }], tailChars: note.length };
  const content = paragraphs(last.content, note);
  const added = tailChars > 0 ? content.length - last.content.length : note.length;
  return { messages: messages.with(-1, { ...last, content }), tailChars: tailChars + added };
}
