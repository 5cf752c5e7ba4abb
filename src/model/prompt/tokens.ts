import type { Message } from '../../../machines/prompt.js';
import type { Model } from '../../define/model.js';
import { clip } from './text.js';

const DEFAULT_CONTEXT_TOKENS = 128_000;
/** This is a little less than in English prose, since prompts hold JSON and logs too. */
export const CHARS_PER_TOKEN = 3.5;
const TOKENS_PER_MESSAGE = 4;

const PAST_LATIN = /[\u0250-\uffff]+/g;
const CYRILLIC = /[\u0400-\u052f]+/g;
/** Greek, Hebrew, Arabic, the scripts of India, Thai, and the accented letters of Vietnamese. */
const OTHER_ALPHABETS = /[\u0250-\u0e7f\u1e00-\u1fff]+/g;

/**
 * Estimates a text's tokens. A Cyrillic letter counts as a third of a token, one of another alphabet as half, and a
 * character such as a Chinese one as a whole token.
 */
export function estimateTokens(text: string): number {
  const wide = text.match(PAST_LATIN)?.join('') ?? '';
  const others = wide.replace(CYRILLIC, '');
  const whole = others.replace(OTHER_ALPHABETS, '').length;
  const latin = text.length - wide.length;
  return Math.ceil(latin / CHARS_PER_TOKEN + (wide.length - others.length) / 3 + (others.length - whole) / 2) + whole;
}

export function clipToTokens(text: string, maxTokens: number): string {
  const tokens = estimateTokens(text);
  return tokens <= maxTokens ? text : clip(text, Math.floor((text.length * maxTokens) / tokens));
}

export type Size = { readonly chars: number; readonly tokens: number };

export function measureMessages(messages: readonly Message<unknown>[]): Size {
  let chars = 0;
  let tokens = 0;
  for (const message of messages) {
    const calls = message.role === 'assistant' ? (message.calls ?? []) : [];
    for (const text of [message.content, ...calls.map((call) => call.name + call.arguments)]) {
      chars += text.length;
      tokens += estimateTokens(text) + TOKENS_PER_MESSAGE;
    }
  }
  return { chars, tokens };
}

export function contextTokensOf(model: Model | undefined): number {
  return model?.contextTokens ?? DEFAULT_CONTEXT_TOKENS;
}
