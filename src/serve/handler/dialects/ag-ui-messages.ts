// Converts pieces and threads to AG-UI's messages, and a message to the events that build it.

import { withoutUndefined } from '../../../define/json/copy.js';
import { isEnded } from '../../../store/steps.js';
import { HIDDEN_ERROR } from '../../exposure.js';
import { countBytes } from '../../http.js';
import type { ServedThread } from '../../protocol.js';
import { answerMessageId, type Card, type Piece, toPieces, toText } from './pieces.js';
import type { Chunk, RunStanding } from './reply-encoder.js';

/** The client refuses an event of more than 10 MB. */
export const MAX_EVENT_BYTES = 9_000_000;
/** JSON needs up to six bytes for a character, so a text of this length always fits in an event. */
const SAFE_CHARS = MAX_EVENT_BYTES / 6;

export type Message = { readonly id: string; readonly role: string; readonly [field: string]: unknown };
type AgUiToolCall = { id: string; type: 'function'; function: { name: string; arguments: string } };

export function countJsonBytes(value: unknown): number {
  return countBytes(JSON.stringify(value));
}

export function toMessages(piece: Piece): Message[] {
  const { id } = piece;
  if (piece.type === 'card') return toCallMessages(piece);
  if (piece.type === 'source')
    return [
      {
        id,
        role: 'activity',
        activityType: 'source',
        content: withoutUndefined({ title: piece.title, url: piece.url }),
      },
    ];
  const said = { id, role: piece.type === 'text' ? 'assistant' : 'reasoning', content: piece.text };
  const answer = piece.question?.answer;
  return answer === undefined ? [said] : [said, { id: answerMessageId(id), role: 'user', content: answer }];
}

function toCallMessages(card: Card): Message[] {
  const { id, name, input = {} } = card;
  const call: AgUiToolCall = { id, type: 'function', function: { name, arguments: JSON.stringify(input) } };
  const called = { id, role: 'assistant', toolCalls: [call] };
  const content = describeResult(card);
  return content === undefined ? [called] : [called, { id: `${id}:result`, role: 'tool', toolCallId: id, content }];
}

function describeResult(card: Card): string | undefined {
  if (card.state === 'denied') return JSON.stringify({ approved: false, reason: card.approval?.reason });
  if (card.state !== 'done' && card.state !== 'failed') return undefined;
  // The engine bounds a result well below the size of an event.
  return toText(card.state === 'done' ? card.output : { error: card.error });
}

/** Returns a message for a failure or a Stop. AG-UI has only events for those, which would be gone after a reload. */
export function toEndingMessages(runId: string, { status, error = HIDDEN_ERROR }: RunStanding): Message[] {
  if (status !== 'failed' && status !== 'cancelled') return [];
  const content = status === 'failed' ? { status, error: error.message } : { status };
  return [{ id: `${runId}:ending`, role: 'activity', activityType: 'ending', content }];
}

export function toHistory({ messages }: ServedThread): Message[] {
  return messages.flatMap((message) => {
    if (message.role === 'user') {
      const { id, text, attachments } = message;
      return { id, role: 'user', content: text, ...(attachments && { metadata: { attachments } }) };
    }
    const { runId, parts, status } = message;
    return [...toPieces(runId, parts, isEnded(status)).flatMap(toMessages), ...toEndingMessages(runId, message)];
  });
}

/** Returns one snapshot, followed by the events for any messages that don't fit in it. */
export function toSnapshotEvents(messages: readonly Message[]): Chunk[] {
  let bytes = 0;
  const fitting = messages.filter((message) => {
    bytes += countJsonBytes(message) + 1;
    return bytes <= MAX_EVENT_BYTES;
  });
  return [{ type: 'MESSAGES_SNAPSHOT', messages: fitting }, ...messages.slice(fitting.length).flatMap(toEvents)];
}

/**
 * Returns the events that build a message. If the client already has that call, result or activity, they replace it.
 */
export function toEvents(message: Message): Chunk[] {
  const { id: messageId, role, content, toolCallId, activityType } = message;
  if (role === 'tool') return [{ type: 'TOOL_CALL_RESULT', messageId, toolCallId, content, role }];
  if (role === 'activity') return [{ type: 'ACTIVITY_SNAPSHOT', messageId, activityType, content }];
  if (!message.toolCalls) return [...startText(message), ...addText(message, String(content)), ...endText(message)];
  return (message.toolCalls as AgUiToolCall[]).flatMap(({ id: toolCallId, function: { name, arguments: args } }) => [
    { type: 'TOOL_CALL_START', toolCallId, toolCallName: name, parentMessageId: messageId },
    ...split(args).map((delta) => ({ type: 'TOOL_CALL_ARGS', toolCallId, delta })),
    { type: 'TOOL_CALL_END', toolCallId },
  ]);
}

export function startText({ id: messageId, role, metadata }: Message): Chunk[] {
  if (role !== 'reasoning') return [{ type: 'TEXT_MESSAGE_START', messageId, role, metadata }];
  return [
    { type: 'REASONING_START', messageId },
    { type: 'REASONING_MESSAGE_START', messageId, role },
  ];
}

export function addText({ id: messageId, role }: Message, text: string): Chunk[] {
  const type = role === 'reasoning' ? 'REASONING_MESSAGE_CONTENT' : 'TEXT_MESSAGE_CONTENT';
  return split(text).map((delta) => ({ type, messageId, delta }));
}

export function endText({ id: messageId, role }: Message): Chunk[] {
  const types = role === 'reasoning' ? ['REASONING_MESSAGE_END', 'REASONING_END'] : ['TEXT_MESSAGE_END'];
  return types.map((type) => ({ type, messageId }));
}

function split(text: string): string[] {
  const length = Math.ceil(text.length / SAFE_CHARS);
  return Array.from({ length }, (_, index) => text.slice(index * SAFE_CHARS, (index + 1) * SAFE_CHARS));
}
