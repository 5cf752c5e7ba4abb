import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import type { Message } from '../../define/model.js';
import { isSigned } from '../provider/signed-reasoning.js';

/** The fields of an assistant message that carry its reasoning, the most complete first. */
export const reasoningFields = ['reasoning_details', 'reasoning_content', 'reasoning'] as const;

/**
 * Keeps what a server wants back with its tool calls: reasoning under the name that it came by (DeepSeek, Kimi,
 * OpenRouter), and each call's `extra_content` (Gemini's thought signatures).
 */
export class EchoRecorder {
  readonly #reasoning: { reasoning_details?: JsonObject[]; reasoning_content?: string; reasoning?: string } = {};

  take(delta: JsonObject): void {
    const kept = this.#reasoning;
    if (typeof delta.reasoning_content === 'string') {
      kept.reasoning_content = (kept.reasoning_content ?? '') + delta.reasoning_content;
    }
    if (typeof delta.reasoning === 'string' && delta.reasoning)
      kept.reasoning = (kept.reasoning ?? '') + delta.reasoning;
    if (!Array.isArray(delta.reasoning_details)) return;
    for (const detail of delta.reasoning_details.filter(isJsonObject)) {
      kept.reasoning_details ??= [];
      append(kept.reasoning_details, detail);
    }
  }

  /**
   * Returns what to send back with this reply, if anything. `signatures` has an entry for each call. A reply with no
   * call needs an echo only for signed reasoning.
   */
  end(signatures: readonly Json[]): Json | undefined {
    const field = reasoningFields.find((name) => name in this.#reasoning);
    const signed = signatures.some((signature) => signature !== null);
    if (signatures.length === 0 ? !isSigned(this.#reasoning.reasoning_details) : !(field || signed)) return undefined;
    return { ...(field && { [field]: this.#reasoning[field] }), ...(signed && { extra_content: signatures }) };
  }
}

/** A signature covers a whole block of reasoning, so its streamed pieces are joined again. */
function append(details: JsonObject[], detail: JsonObject): void {
  const last = details.at(-1);
  const field = detail.type === 'reasoning.text' ? 'text' : detail.type === 'reasoning.summary' ? 'summary' : undefined;
  if (!field || !last || last.type !== detail.type || last.index !== detail.index || last.signature) {
    details.push(detail);
    return;
  }
  const given = Object.fromEntries(Object.entries(detail).filter(([, value]) => value !== null));
  details[details.length - 1] = { ...last, ...given, [field]: `${last[field] ?? ''}${detail[field] ?? ''}` };
}

export function echoOf(message: Message): JsonObject {
  return message.role === 'assistant' && isJsonObject(message.echo) ? message.echo : {};
}
