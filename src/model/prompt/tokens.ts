import type { Message } from '../../../machines/prompt.js';
import type { Model } from '../../define/model.js';
import { clip } from './text.js';

const DEFAULT_CONTEXT_TOKENS = 128_000;
/** A little under English prose, since prompts hold JSON and logs too. */
export const CHARS_PER_TOKEN = 3.5;
const TOKENS_PER_MESSAGE = 4;

/** Characters past Latin, such as Chinese, take about a token each. */
export function estimateTokens(text: string): number {
  const narrow = text.replace(/[\u0250-\uffff]+/g, '').length;
  return Math.ceil(narrow / CHARS_PER_TOKEN) + text.length - narrow;
}

export function clipToTokens(text: string, maxTokens: number): string {
  const tokens = estimateTokens(text);
  return tokens <= maxTokens ? text : clip(text, Math.floor((text.length * maxTokens) / tokens));
}

export type Size = { readonly chars: number; readonly tokens: number };

export function sizeOf(messages: readonly Message[]): Size {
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
