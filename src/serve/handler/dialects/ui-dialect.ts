// Writes a reply as the chunks of the AI SDK's UI message stream.
import type { JsonObject } from '../../../../machines/json.js';
import type { OpenWait } from '../../../run/session/waits.js';
import { isSameJson } from '../../../store/var-changes.js';
import { HIDDEN_ERROR } from '../../exposure.js';
import type { RemoteEvent } from '../../protocol.js';
import { type Card, isTextPiece, type Piece, type TextPiece, withSuffix } from './pieces.js';
import type { Chunk, Dialect, RunStanding } from './reply-encoder.js';
import { beginsStep, type ToolPart, toMetadata, toSourcePart, toTextMetadata, toToolPart } from './ui-messages.js';
import { isToolPart, readPieceId, readTextId, readTexts, type SentPart } from './ui-request.js';

const WITHDRAWN = '\n\n(The text above was withdrawn.)\n\n';

/** The one message that a response writes to. */
export interface UiTarget {
  readonly runId: string;
  readonly messageId: string;
  /** The id of the question whose answer this message follows. */
  readonly after?: string;
  /** The parts that the message already has. */
  readonly parts?: readonly SentPart[];
  /** The parts of this run that the client shows in other messages. */
  readonly elsewhere?: readonly SentPart[];
}

export class UiDialect implements Dialect {
  readonly headers = { 'x-vercel-ai-ui-message-stream': 'v1' };
  readonly trailer = 'data: [DONE]\n\n';
  readonly heldTexts: readonly TextPiece[];
  readonly #target: UiTarget;
  readonly #version: 6 | 7;
  readonly #elsewhere: ReadonlySet<string | undefined>;
  readonly #tools: Map<string, ToolPart>;
  readonly #sources: Set<string | undefined>;
  /** The id under which each text was sent, by the piece's id. */
  readonly #sentIds: Map<string, string>;
  readonly #usedIds: Set<string | undefined>;
  readonly #openTexts = new Set<string>();
  /** The run's pieces as they are now, by id. */
  #pieces: ReadonlyMap<string, Piece> = new Map();
  /** The ids of the pieces in the client's last step. A part that is no piece, such as a withdrawn text, has ''. */
  #step: string[] | undefined;
  #isStepOpen = false;

  constructor(target: UiTarget, version: 6 | 7) {
    const { parts = [], elsewhere = [] } = target;
    const texts = readTexts(parts);
    const stepStart = parts.findLastIndex(({ type }) => type === 'step-start');
    this.#target = target;
    this.#version = version;
    this.heldTexts = texts.map(({ piece }) => piece);
    this.#elsewhere = new Set(elsewhere.map(readPieceId));
    this.#tools = new Map(parts.filter(isToolPart).map((part) => [part.toolCallId, part]));
    this.#sources = new Set(parts.map(({ sourceId }) => sourceId));
    this.#sentIds = new Map(texts.map(({ piece, sentId }) => [piece.id, sentId]));
    this.#usedIds = new Set(parts.map(readTextId));
    this.#step = parts.length === 0 ? undefined : parts.slice(stepStart + 1).map((part) => readPieceId(part) ?? '');
  }

  begin(): Chunk[] {
    const { messageId, runId } = this.#target;
    return [{ type: 'start', messageId, messageMetadata: { runId, status: 'running' } }];
  }

  select(pieces: readonly Piece[]): Piece[] {
    this.#pieces = new Map(pieces.map((piece) => [piece.id, piece]));
    const start = pieces.findIndex(({ id }) => id === this.#target.after) + 1;
    return pieces.filter(
      ({ id }, index) => this.#tools.has(id) || this.#sentIds.has(id) || (index >= start && !this.#elsewhere.has(id)),
    );
  }

  startText(piece: TextPiece): Chunk[] {
    const id = this.#usedIds.has(piece.id) ? withSuffix(piece.id, this.#usedIds.size) : piece.id;
    const step = this.#place(piece);
    this.#usedIds.add(id);
    this.#sentIds.set(piece.id, id);
    this.#openTexts.add(piece.id);
    return [...step, { type: `${piece.type}-start`, id, providerMetadata: toTextMetadata(piece, id) }];
  }

  addText({ type, id }: TextPiece, delta: string): Chunk[] {
    return [{ type: `${type}-delta`, id: this.#sentIds.get(id), delta }];
  }

  endText({ type, id }: TextPiece): Chunk[] {
    this.#openTexts.delete(id);
    return [{ type: `${type}-end`, id: this.#sentIds.get(id) }];
  }

  withdraw(pieces: readonly TextPiece[]): ReturnType<Dialect['withdraw']> {
    const step = this.#step ?? [];
    const isAllInStep = [...pieces.map(({ id }) => id), ...this.#openTexts].every((id) => step.includes(id));
    if (this.#version === 6 || !isAllInStep || !step.every((id) => this.#sentIds.has(id)))
      return { chunks: pieces.flatMap((piece) => this.#markWithdrawn(piece)) };
    for (const id of step) {
      this.#usedIds.delete(this.#sentIds.get(id));
      this.#sentIds.delete(id);
    }
    this.#openTexts.clear();
    this.#step = [];
    return { chunks: [{ type: 'reset-step' }], alsoGone: step };
  }

  show(piece: Piece): Chunk[] {
    if (piece.type === 'card') return this.#showCard(piece);
    if (isTextPiece(piece) || this.#sources.has(piece.id)) return [];
    this.#sources.add(piece.id);
    return [...this.#place(piece), toSourcePart(piece)];
  }

  vars(vars: JsonObject): Chunk[] {
    return [{ type: 'message-metadata', messageMetadata: { vars } }];
  }

  other(event: RemoteEvent): Chunk[] {
    return [{ type: event.type === 'status' ? 'data-status' : 'data-event', data: event, transient: true }];
  }

  pause(waits: readonly OpenWait[]): Chunk[] {
    const finishReason = waits.some(({ kind }) => kind !== 'question') ? 'tool-calls' : 'stop';
    return [...this.#endStep(), { type: 'finish', finishReason, messageMetadata: { status: 'waiting' } }];
  }

  finish({ status, error = HIDDEN_ERROR, output }: RunStanding): Chunk[] {
    const messageMetadata = toMetadata({ status, error, output });
    if (status === 'completed') return [...this.#endStep(), { type: 'finish', finishReason: 'stop', messageMetadata }];
    const last = status === 'failed' ? this.fail(error.message) : [{ type: 'abort' }];
    return [...this.#endStep(), { type: 'message-metadata', messageMetadata }, ...last];
  }

  fail(errorText: string): Chunk[] {
    return [{ type: 'error', errorText }];
  }

  /**
   * Ends a text that the client can't remove with a notice that it was withdrawn. A page that hides discarded parts
   * hides the notice too.
   */
  #markWithdrawn(piece: TextPiece): Chunk[] {
    const ids = [this.#sentIds.get(piece.id)];
    const isOpen = this.#openTexts.has(piece.id);
    const start = isOpen ? [] : this.startText(piece);
    if (!isOpen) ids.push(this.#sentIds.get(piece.id));
    const chunks = [...start, ...this.addText(piece, WITHDRAWN), ...this.endText(piece)];
    this.#sentIds.delete(piece.id);
    this.#step = [...(this.#step ?? []).filter((id) => id !== piece.id), ''];
    return [...chunks, ...ids.map((id) => ({ type: 'data-discarded', data: { id } }))];
  }

  #showCard(card: Card): Chunk[] {
    const shown = this.#tools.get(card.id);
    const part = toToolPart(card);
    const { toolCallId, state, input, output, errorText, providerExecuted, callProviderMetadata } = part;
    const differs = (...fields: (keyof ToolPart)[]): boolean =>
      !shown || fields.some((field) => !isSameJson(shown[field] ?? null, part[field] ?? null));
    if (!differs('state', 'input', 'output', 'errorText', 'providerExecuted', 'callProviderMetadata')) return [];
    const chunks = shown ? [] : this.#place(card);
    this.#tools.set(toolCallId, part);

    const call = { toolCallId, toolName: card.name, providerExecuted, providerMetadata: callProviderMetadata };
    const needsInput = state === 'input-available' || differs('input', 'callProviderMetadata');
    // Only a card in the current step gets its input. For one in an earlier step, the client would draw a second card.
    if (needsInput && this.#step?.includes(card.id))
      chunks.push(
        input === undefined ? { type: 'tool-input-start', ...call } : { type: 'tool-input-available', ...call, input },
      );
    chunks.push(...this.#showApproval(part, shown));
    if (state === 'output-available')
      chunks.push({ type: 'tool-output-available', toolCallId, output, providerExecuted });
    if (state === 'output-error') chunks.push({ type: 'tool-output-error', toolCallId, errorText, providerExecuted });
    if (state === 'output-denied') chunks.push({ type: 'tool-output-denied', toolCallId });
    return chunks;
  }

  #showApproval({ toolCallId, state, approval }: ToolPart, shown: ToolPart | undefined): Chunk[] {
    if (!approval) return [];
    const { id: approvalId, approved, reason } = approval;
    // The page may show a decision of its own that came too late to count.
    const isContradicted = shown?.approval?.approved === !approved;
    const isAsked = state === 'approval-requested' || !shown?.approval || isContradicted;
    return [
      ...(isAsked ? [{ type: 'tool-approval-request', approvalId, toolCallId }] : []),
      ...(this.#version === 7 && approved !== undefined
        ? [{ type: 'tool-approval-response', approvalId, approved, reason }]
        : []),
    ];
  }

  /** Adds a new piece to the current step, or to a new one. */
  #place(piece: Piece): Chunk[] {
    const step = this.#step?.map((id): Piece => this.#pieces.get(id) ?? { type: 'text', id, text: '' });
    if (!beginsStep(step, piece)) {
      this.#step?.push(piece.id);
      return [];
    }
    const chunks = [...this.#endStep(), { type: 'start-step' }];
    this.#step = [piece.id];
    this.#isStepOpen = true;
    return chunks;
  }

  /** Version 6 forgets the open texts at a step's end, so a step that has any is left open. */
  #endStep(): Chunk[] {
    return this.#isStepOpen && this.#openTexts.size === 0 ? [{ type: 'finish-step' }] : [];
  }
}
