// Parses what `useChat` posts.
import * as v from 'valibot';
import type { Json } from '../../../../machines/json.js';
import { type TextPiece, withoutSuffix } from './pieces.js';
import type { ToolPart } from './ui-messages.js';

const optionalText = v.optional(v.string());
const optionalFlag = v.optional(v.boolean());
const optionalJson = v.optional(v.custom<Json>(() => true));

const partSchema = v.object({
  type: v.string(),
  ...{ text: optionalText, url: optionalText, filename: optionalText, mediaType: optionalText },
  ...{ toolCallId: optionalText, state: optionalText, input: optionalJson, output: optionalJson },
  ...{ errorText: optionalText, providerExecuted: optionalFlag, sourceId: optionalText, data: optionalJson },
  ...{ providerMetadata: optionalJson, callProviderMetadata: optionalJson },
  approval: v.optional(v.object({ id: v.string(), approved: optionalFlag, reason: optionalText })),
});

export const messageSchema = v.object({ id: v.string(), role: v.string(), parts: v.array(partSchema) });

/** Any other field is the page's own `body`. */
export const requestSchema = v.looseObject({
  id: v.string(),
  messages: v.optional(v.array(v.unknown()), []),
  message: v.optional(v.unknown()),
  ...{ trigger: optionalText, messageId: v.nullish(v.string()), loop: optionalText },
});

export type SentMessage = v.InferOutput<typeof messageSchema>;
export type SentPart = SentMessage['parts'][number];

/** Returns the assistant's messages in a posted history. Anything there that doesn't fit the schema is skipped. */
export function findReplies(history: readonly unknown[]): SentMessage[] {
  return history.filter((one): one is SentMessage => Object(one).role === 'assistant' && v.is(messageSchema, one));
}

export function isToolPart(part: SentPart): part is SentPart & ToolPart {
  return part.toolCallId !== undefined && part.state !== undefined;
}

/** The id under which a text or a reasoning was sent. */
export function readTextId({ providerMetadata }: SentPart): string | undefined {
  const id: unknown = Object(providerMetadata).loopchart?.id;
  return typeof id === 'string' ? id : undefined;
}

export function readPieceId(part: SentPart): string | undefined {
  const textId = readTextId(part);
  return textId === undefined ? (part.toolCallId ?? part.sourceId) : withoutSuffix(textId);
}

/** The texts that a message shows, without those that were withdrawn. Each comes with the id under which it was sent. */
export function readTexts(parts: readonly SentPart[]): { piece: TextPiece; sentId: string }[] {
  const discarded = new Set(parts.map(({ type, data }) => type === 'data-discarded' && Object(data).id));
  return parts.flatMap((part) => {
    const { type, text = '' } = part;
    const sentId = readTextId(part);
    if ((type !== 'text' && type !== 'reasoning') || sentId === undefined || discarded.has(sentId)) return [];
    return { piece: { type, id: withoutSuffix(sentId), text }, sentId };
  });
}
