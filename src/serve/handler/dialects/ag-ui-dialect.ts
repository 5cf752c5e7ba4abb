// Writes a reply as AG-UI's events.
import type { Json, JsonObject } from '../../../../machines/json.js';
import { chooseReplySchema } from '../../../../machines/wait.js';
import type { OpenWait } from '../../../run/session/waits.js';
import { randomId } from '../../../states/work/run-start.js';
import { isSameJson } from '../../../store/var-changes.js';
import { HIDDEN_ERROR } from '../../exposure.js';
import type { RemoteEvent } from '../../protocol.js';
import {
  addText,
  countJsonBytes,
  endText,
  MAX_EVENT_BYTES,
  type Message,
  startText,
  toEndingMessages,
  toEvents,
  toMessages,
} from './ag-ui-messages.js';
import { isTextPiece, type Piece, rootIdIn, type TextPiece, withoutSuffix, withSuffix } from './pieces.js';
import type { Chunk, Dialect, RunStanding } from './reply-encoder.js';

const WITHDRAWN = 'withdrawn';

export interface AgUiTarget {
  /** The client's own ids. AG-UI starts a new run with each request, so one of our runs may span several. */
  readonly ids: { readonly threadId: string; readonly runId: string };
  readonly runId: string;
  /** The messages that the client will show once it has received the `opening` events. */
  readonly messages: readonly Message[];
  readonly opening?: readonly Chunk[];
  /** The ids of messages that the client has written its own version of, under another id. */
  readonly ownVersions?: readonly string[];
}

export class AgUiDialect implements Dialect {
  readonly heldTexts: readonly TextPiece[];
  readonly #target: AgUiTarget;
  /** The messages that the client shows, by id. */
  readonly #messages: Map<string, Message>;
  /** The id of the message that shows each text, by the piece's id. */
  readonly #sentIds = new Map<string, string>();
  /** The id of the message with each call's result, by the call's id. */
  readonly #results = new Map<unknown, string>();
  readonly #openTexts = new Set<string>();
  /** The id of the call that each wait is for, by the wait's id. */
  readonly #calls = new Map<string, string>();
  /** Whether the client's messages are too large for a snapshot, which is the only way to free a message's id. */
  #isTooLarge: boolean;

  constructor(target: AgUiTarget) {
    const { messages, runId } = target;
    this.#target = target;
    this.#messages = new Map(messages.map((message) => [message.id, message]));
    this.#isTooLarge = countJsonBytes(messages) > MAX_EVENT_BYTES;
    this.heldTexts = messages.flatMap(({ id, role, content }): TextPiece | [] => {
      const type = role === 'assistant' ? 'text' : role === 'reasoning' && role;
      if (!type || rootIdIn(id) !== runId || typeof content !== 'string') return [];
      this.#sentIds.set(withoutSuffix(id), id);
      return { type, id: withoutSuffix(id), text: content };
    });
    for (const { id, role, toolCallId } of messages) if (role === 'tool') this.#results.set(toolCallId, id);
  }

  begin(): Chunk[] {
    return [{ type: 'RUN_STARTED', ...this.#target.ids }, ...(this.#target.opening ?? [])];
  }

  select(pieces: readonly Piece[]): readonly Piece[] {
    return pieces;
  }

  startText(piece: TextPiece): Chunk[] {
    const id = this.#isTooLarge ? withSuffix(piece.id, randomId(8)) : piece.id;
    this.#sentIds.set(piece.id, id);
    this.#messages.set(id, { ...(toMessages(piece)[0] as Message), id, content: '' });
    this.#openTexts.add(piece.id);
    return startText(this.#findText(piece));
  }

  addText(piece: TextPiece, delta: string): Chunk[] {
    const message = this.#findText(piece);
    this.#messages.set(message.id, { ...message, content: piece.text });
    return addText(message, delta);
  }

  endText(piece: TextPiece): Chunk[] {
    return this.#openTexts.delete(piece.id) ? endText(this.#findText(piece)) : [];
  }

  /**
   * Takes texts back by sending a snapshot of all the other messages, files included. A snapshot doesn't remove
   * reasoning, and may be too large to send. In those cases, each text is replaced by an empty activity.
   */
  withdraw(pieces: readonly TextPiece[]): { chunks: Chunk[] } {
    const chunks = pieces.flatMap((piece) => this.endText(piece));
    const gone = pieces.map((piece) => this.#findText(piece));
    for (const { id } of pieces) this.#sentIds.delete(id);
    for (const { id } of gone) this.#messages.delete(id);
    // The client doesn't send its activities, and keeps them all if a snapshot has none.
    const messages = [...this.#messages.values()].filter(({ role }) => role !== 'activity');
    this.#isTooLarge ||= countJsonBytes(messages) > MAX_EVENT_BYTES;
    for (const { id, role } of gone)
      if (this.#isTooLarge || role === 'reasoning')
        chunks.push(...toEvents({ id, role: 'activity', activityType: WITHDRAWN, content: {} }));
    const metadata = { '@ag-ui/client': { authoritativeActivityTypes: [WITHDRAWN] } };
    return { chunks: this.#isTooLarge ? chunks : [...chunks, { type: 'MESSAGES_SNAPSHOT', messages, metadata }] };
  }

  show(piece: Piece): Chunk[] {
    if ('waitId' in piece) this.#calls.set(piece.waitId, piece.id);
    return this.#showMessages(toMessages(piece).slice(isTextPiece(piece) ? 1 : 0));
  }

  vars(snapshot: JsonObject): Chunk[] {
    return unlessTooLarge({ type: 'STATE_SNAPSHOT', snapshot });
  }

  other(event: RemoteEvent): Chunk[] {
    return unlessTooLarge({ type: 'CUSTOM', name: event.type, value: event });
  }

  /**
   * Ends the response at the open waits. A client tool doesn't become an interrupt: its call is left without a result,
   * which the client adds before it runs again.
   */
  pause(waits: readonly OpenWait[]): Chunk[] {
    const interrupts = waits.filter(({ kind }) => kind !== 'client').map((wait) => this.#toInterrupt(wait));
    const pendingToolCallIds = waits.flatMap(({ waitId }) => this.#calls.get(waitId) ?? []);
    const outcome = interrupts.length > 0 ? { type: 'interrupt', interrupts } : { type: 'success', pendingToolCallIds };
    return [{ type: 'RUN_FINISHED', ...this.#target.ids, outcome }];
  }

  finish(ending: RunStanding): Chunk[] {
    const { status, error = HIDDEN_ERROR, output } = ending;
    const chunks = this.#showMessages(toEndingMessages(this.#target.runId, ending));
    if (status === 'failed') return [...chunks, ...this.fail(error.message)];
    const outcome = { type: status === 'cancelled' ? 'cancelled' : 'success' };
    const finished = { type: 'RUN_FINISHED', ...this.#target.ids, outcome };
    return [...chunks, unlessTooLarge({ ...finished, result: output ?? undefined })[0] ?? finished];
  }

  fail(message: string): Chunk[] {
    return [{ type: 'RUN_ERROR', message }];
  }

  #findText({ id }: TextPiece): Message {
    return this.#messages.get(this.#sentIds.get(id) as string) as Message;
  }

  #showMessages(messages: readonly Message[]): Chunk[] {
    return messages.flatMap((given) => {
      // The stored result of a client tool replaces the page's own copy, as it would after a reload.
      const message = given.role === 'tool' ? { ...given, id: this.#results.get(given.toolCallId) ?? given.id } : given;
      const shown = this.#messages.get(message.id);
      const isSame = (field: string): boolean => isSameJson((shown?.[field] ?? null) as Json, message[field] as Json);
      if (shown && (message.role === 'user' || isSame(message.toolCalls ? 'toolCalls' : 'content'))) return [];
      if (this.#target.ownVersions?.includes(message.id)) return [];
      this.#messages.set(message.id, message);
      return toEvents(message);
    });
  }

  #toInterrupt(wait: OpenWait): object {
    const { waitId: id, kind: reason, deadline } = wait;
    return {
      ...{ id, reason, expiresAt: deadline && new Date(deadline).toISOString() },
      ...('action' in wait ? { toolCallId: this.#calls.get(id) } : { message: wait.question }),
      responseSchema: chooseReplySchema(wait),
    };
  }
}

export function unlessTooLarge(event: Chunk): Chunk[] {
  return countJsonBytes(event) > MAX_EVENT_BYTES ? [] : [event];
}
