// Converts pieces and threads to the AI SDK's `UIMessage`s.
import type { Json, JsonObject } from '../../../../machines/json.js';
import { withoutUndefined } from '../../../define/json/copy.js';
import { isEnded } from '../../../store/steps.js';
import type { AssistantMessage, UserMessage } from '../../../store/thread/messages.js';
import type { ServedThread } from '../../protocol.js';
import {
  answerMessageId,
  type Card,
  isTextPiece,
  type Piece,
  type SourcePiece,
  type TextPiece,
  toPieces,
} from './pieces.js';
import type { Chunk, RunStanding } from './reply-encoder.js';

const TOOL_STATES = {
  running: 'input-available',
  client: 'input-available',
  approval: 'approval-requested',
  done: 'output-available',
  failed: 'output-error',
  denied: 'output-denied',
} as const;

type UiMessage = { id: string; role: 'user' | 'assistant'; metadata?: object; parts: object[] };

export type ToolPart = {
  readonly type: string;
  readonly toolCallId: string;
  readonly state: string;
  readonly input?: Json;
  readonly output?: Json;
  readonly errorText?: string;
  /**
   * Is false only while the page should run the tool. `useChat` calls `onToolCall`, and posts an output, only for such
   * a call.
   */
  readonly providerExecuted?: boolean;
  readonly callProviderMetadata?: Json;
  readonly approval?: { readonly id: string; readonly approved?: boolean; readonly reason?: string };
};

export function toToolPart(card: Card): ToolPart {
  const { id, name, state, input, approval } = card;
  const { editable, approved, reason } = approval ?? {};
  // The SDK's types allow an approval only in these cases.
  const showsApproval =
    state === 'approval' || state === 'denied' || (approved && state !== 'running' && state !== 'client');
  return withoutUndefined({
    type: `tool-${name}`,
    toolCallId: id,
    state: input === undefined && state === 'running' ? 'input-streaming' : TOOL_STATES[state],
    input,
    output: card.state === 'done' ? card.output : undefined,
    errorText: card.state === 'failed' ? card.error : undefined,
    providerExecuted: state !== 'client',
    // Version 6 has no chunk for a decision that was made elsewhere, so the reason is here too.
    callProviderMetadata: editable || reason ? { loopchart: withoutUndefined({ editable, reason }) } : undefined,
    approval: approval && showsApproval ? withoutUndefined({ id: approval.id, approved, reason }) : undefined,
  });
}

/** Converts a source. The result serves both as a stream's chunk and as a message's part. */
export function toSourcePart({ id: sourceId, title, url }: SourcePiece): Chunk {
  return url === undefined
    ? { type: 'source-document', sourceId, title, mediaType: 'text/plain' }
    : { type: 'source-url', sourceId, title, url };
}

export function toTextMetadata({ question }: TextPiece, id: string): JsonObject {
  return { loopchart: { id, ...(question && { isQuestion: true }) } };
}

export function toMetadata({ status, error, output }: RunStanding): object {
  return withoutUndefined({ status, error: status === 'failed' ? error?.message : undefined, output });
}

/**
 * Whether a piece begins a new step, given the pieces of the current one. The client can take back only a whole step,
 * changes a card's input only in the current step, and looks only there for what to send automatically.
 */
export function beginsStep(step: readonly Piece[] | undefined, next: Piece): boolean {
  if (!step) return true;
  const mayChange = (piece: Piece): boolean =>
    piece.type === 'card' &&
    ('waitId' in piece ||
      (piece.state === 'running' && piece.input === undefined && (next.type !== 'card' || next.loop === piece.loop)));
  const followsReasoning = next.type === 'text' && step.every(({ type }) => type === 'reasoning');
  return step.length > 0 && next.type !== 'source' && !followsReasoning && !step.some(mayChange);
}

/** Returns the id of an assistant message. A run starts a new one after each answered question, whose id is `after`. */
export function replyMessageId(runId: string, after?: string): string {
  return `${after ?? runId}:answer`;
}

export function toUiMessages({ messages, vars }: ServedThread): UiMessage[] {
  const all = messages.flatMap((message) => (message.role === 'user' ? toUserMessage(message) : toReplies(message)));
  const lastReply = all.findLast(({ role }) => role === 'assistant');
  if (lastReply && vars) lastReply.metadata = { ...lastReply.metadata, vars };
  return all;
}

function toUserMessage({ id, text, attachments = [] }: UserMessage): UiMessage {
  // A file's bytes stay on the server.
  const files = attachments.map((filename) => ({
    type: 'file',
    filename,
    mediaType: 'application/octet-stream',
    url: '',
  }));
  return { id, role: 'user', parts: [...files, ...(text === '' ? [] : [{ type: 'text', text }])] };
}

function toReplies(message: AssistantMessage): UiMessage[] {
  const { runId, parts, status } = message;
  const messages: UiMessage[] = [];
  let reply: UiMessage = { id: replyMessageId(runId), role: 'assistant', parts: [] };
  let step: Piece[] | undefined;
  for (const piece of toPieces(runId, parts, isEnded(status))) {
    if (beginsStep(step, piece)) {
      reply.parts.push({ type: 'step-start' });
      step = [];
    }
    step?.push(piece);
    reply.parts.push(toUiPart(piece));
    const answer = isTextPiece(piece) ? piece.question?.answer : undefined;
    if (answer === undefined) continue;
    messages.push(
      { ...reply, metadata: { runId, status: 'waiting' } },
      { id: answerMessageId(piece.id), role: 'user', parts: [{ type: 'text', text: answer }] },
    );
    reply = { id: replyMessageId(runId, piece.id), role: 'assistant', parts: [] };
    step = undefined;
  }
  return [...messages, { ...reply, metadata: { runId, ...toMetadata(message) } }];
}

function toUiPart(piece: Piece): object {
  if (piece.type === 'card') return toToolPart(piece);
  if (piece.type === 'source') return toSourcePart(piece);
  const { type, id, text } = piece;
  return {
    type,
    ...(type === 'reasoning' && { id }),
    text,
    state: 'done',
    providerMetadata: toTextMetadata(piece, id),
  };
}
