// Some servers, such as Ollama, cut a prompt that is too long and answer anyway. Only their token count shows it.
import type { Message } from '../define/model.js';
import { estimateTokens } from './prompt/tokens.js';

/** Below this, a chat template's own tokens blur the comparison of the server's count with ours. */
export const MIN_COMPARED_TOKENS = 1_000;
/** No context window is smaller, so a lower count is a server's mistake. */
export const MIN_WINDOW_TOKENS = 200;

export interface Count {
  readonly messages: readonly Message[];
  readonly estimated: number;
  readonly counted: number;
  /** The number of tokens at which this server has cut a prompt before. */
  readonly cutAt?: number;
}

export function wasCut({ messages, estimated, counted, cutAt }: Count): boolean {
  const share = cutAt !== undefined && Math.abs(counted - cutAt) <= cutAt / 50 ? 0.75 : 0.5;
  if (estimated < MIN_COMPARED_TOKENS || counted < MIN_WINDOW_TOKENS || counted >= estimated * share) return false;
  // Tokenizers need few tokens for indentation and ruled lines, and servers count tools and files differently, so those
  // are left out.
  const texts = messages.flatMap((message) => [
    message.content,
    ...(message.role === 'assistant' ? (message.calls ?? []).map((call) => call.arguments) : []),
  ]);
  return counted < estimateTokens(texts.join('').replace(/([^\p{L}\p{N}])\1{2,}/gu, '$1')) * share;
}
