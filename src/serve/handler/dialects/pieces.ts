// A piece is a message's part in the form that `useChat` and AG-UI both need, with a stable id. Live replies and stored
// ones are both drawn from pieces, so they look the same.
import type { Json } from '../../../../machines/json.js';
import type { ActionPart, MessagePart } from '../../../store/thread/parts.js';
import { HIDDEN_ERROR } from '../../exposure.js';

const NEVER_RAN = 'It did not run.';
const CUT_OFF = 'It was cut off, and its outcome is unknown.';

export type TextPiece = {
  readonly type: 'text' | 'reasoning';
  readonly id: string;
  readonly text: string;
  /** Set if the text is a question. The `id` is then its wait's. */
  readonly question?: { readonly answer?: string };
};

/** The piece that shows one call of an action. */
export type Card = Pick<ActionPart, 'id' | 'name' | 'loop' | 'approval'> & {
  readonly type: 'card';
  readonly input?: Json;
} & (
    | { readonly state: 'running' | 'denied' }
    /** It waits for an approver, or for the page to run it. */
    | { readonly state: 'approval' | 'client'; readonly waitId: string }
    | { readonly state: 'done'; readonly output: Json }
    | { readonly state: 'failed'; readonly error: string }
  );

export type SourcePiece = {
  readonly type: 'source';
  readonly id: string;
  readonly title: string;
  readonly url?: string;
};

export type Piece = TextPiece | Card | SourcePiece;

/**
 * Gives one piece for each part. A text or a source is numbered among those of its type, so it has the same id on every
 * server and after a reload.
 */
export function toPieces(runId: string, parts: readonly MessagePart[], hasEnded: boolean): Piece[] {
  const counts = { text: 0, reasoning: 0, source: 0 };
  return parts.map((part): Piece => {
    if (part.type === 'action') return toCard(part, hasEnded);
    if (part.type === 'question')
      return { type: 'text', id: part.id, text: part.text, question: { answer: part.answer } };
    return { ...part, id: `${runId}:${part.type}:${counts[part.type]++}` };
  });
}

function toCard(part: ActionPart, hasEnded: boolean): Card {
  const { id, name, loop, status, params, result, approval, client } = part;
  const card = {
    type: 'card',
    id,
    name,
    loop,
    approval,
    input: client ? params : (approval?.params ?? params),
  } as const;
  if (status === 'denied' || approval?.approved === false) return { ...card, state: 'denied' };
  if (status === 'done') {
    // An action that isn't exposed has a card only for its approval, and no result.
    const withoutResult = approval ? { approved: true } : null;
    return { ...card, state: 'done', output: result === undefined ? withoutResult : result };
  }
  if (status === 'failed') return { ...card, state: 'failed', error: toText(result ?? HIDDEN_ERROR.message) };
  if (status === 'skipped' || hasEnded)
    return { ...card, state: 'failed', error: status === 'started' ? CUT_OFF : NEVER_RAN };
  if (client && status === 'waiting') return { ...card, state: 'client', waitId: client.id };
  if (approval && approval.approved === undefined) return { ...card, state: 'approval', waitId: approval.id };
  return { ...card, state: 'running' };
}

export function isTextPiece(piece: Piece): piece is TextPiece {
  return piece.type === 'text' || piece.type === 'reasoning';
}

export function toText(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Returns the root run's id, with which the id of every wait, piece and reply begins. */
export function rootIdIn(id: string): string {
  return id.replace(/[.:].*/s, '');
}

/** Returns the id of the user message in which both clients show the answer to a question. */
export function answerMessageId(waitId: string): string {
  return `${waitId}:reply`;
}

/** The reverse of `answerMessageId`. Gives undefined for any other id. */
export function questionIdIn(messageId: string): string | undefined {
  return /^(.+:\d+):reply$/.exec(messageId)?.[1];
}

/** Makes a new id for a text that replaces a withdrawn one, for a client that still holds the old id. */
export function withSuffix(id: string, suffix: string | number): string {
  return `${id}~${suffix}`;
}

export function withoutSuffix(id: string): string {
  return id.replace(/~[^~]*$/, '');
}
