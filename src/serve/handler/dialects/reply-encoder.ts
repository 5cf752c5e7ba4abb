// Streams a run as one chat reply. The encoder tracks what the client shows, and sends whatever makes that match the
// run's parts.
import type { Json, JsonObject } from '../../../../machines/json.js';
import { isForPerson } from '../../../../machines/wait.js';
import { ANSWER_NODE } from '../../../define/events.js';
import type { OpenWait } from '../../../run/session/waits.js';
import type { AssistantMessage } from '../../../store/thread/messages.js';
import type { PartChange } from '../../../store/thread/part-changes.js';
import { type Encoder, formatFrame } from '../../event-stream.js';
import { HIDDEN_ERROR } from '../../exposure.js';
import type { Feed, FeedEntry } from '../../feed.js';
import { isPartChange, type RemoteEvent } from '../../protocol.js';
import { emptyView } from '../../view.js';
import { ViewBuilder } from '../../view-builder.js';
import { type Card, isTextPiece, type Piece, type SourcePiece, type TextPiece, toPieces } from './pieces.js';

export type Chunk = { readonly type: string; readonly [field: string]: unknown };

/** The fields that say how a run stands, which a result and a stored message both have. */
export type RunStanding = Pick<AssistantMessage, 'status' | 'error'> & { readonly output?: Json };

/** Writes each change to a reply in one client's protocol, such as AG-UI. */
export interface Dialect {
  readonly headers?: Readonly<Record<string, string>>;
  /** The text to send after the last chunk. */
  readonly trailer?: string;
  /** The texts of this reply that the client had before this request. */
  readonly heldTexts: readonly TextPiece[];
  begin(): Chunk[];
  /** Returns the pieces that belong in this response. */
  select(pieces: readonly Piece[]): readonly Piece[];
  startText(piece: TextPiece): Chunk[];
  addText(piece: TextPiece, delta: string): Chunk[];
  endText(piece: TextPiece): Chunk[];
  /** Takes texts back, and ends those that are open. `alsoGone` names other texts that the client loses with them. */
  withdraw(pieces: readonly TextPiece[]): { chunks: Chunk[]; alsoGone?: readonly string[] };
  /** Draws a card, a source or a question's answer. It is called again when the piece has changed. */
  show(piece: Card | SourcePiece | TextPiece): Chunk[];
  vars(vars: JsonObject): Chunk[];
  /** Writes a status line, or an event that the app has exposed. */
  other(event: RemoteEvent): Chunk[];
  pause(waits: readonly OpenWait[]): Chunk[];
  finish(ending: RunStanding): Chunk[];
  /** Ends the response with an error, as when the server can't follow the run any further. The run itself may go on. */
  fail(message: string): Chunk[];
}

export class ReplyEncoder implements Encoder {
  readonly #runId: string;
  readonly #dialect: Dialect;
  readonly #answered: readonly string[];
  readonly #builder = new ViewBuilder(emptyView);
  /** The texts that the client shows, by the piece's id. */
  readonly #texts = new Map<string, { piece: TextPiece; isOpen: boolean }>();
  /** The piece's id for each part, and the part as it was last drawn, by the part's key. */
  #drawn = new Map<string, { readonly id: string; readonly part: object }>();
  #hasChanged = true;
  #vars = '{}';
  #chunks: Chunk[];
  /** True while the feed repeats what came before the waits that this request has answered. */
  #isRepeating: boolean;
  isDone = false;

  /** `answered` are the ids of the run's waits that this request has answered. */
  constructor(runId: string, dialect: Dialect, answered: readonly string[] = []) {
    this.#runId = runId;
    this.#dialect = dialect;
    this.#answered = answered;
    this.#isRepeating = answered.length > 0;
    for (const piece of dialect.heldTexts) this.#texts.set(piece.id, { piece, isOpen: false });
    this.#chunks = dialect.begin();
  }

  get headers(): Encoder['headers'] {
    return this.#dialect.headers;
  }

  write({ event }: FeedEntry): string {
    this.#builder.apply(event);
    if (isPartChange(event)) this.#notePart(event);
    else this.#noteEvent(event);
    return this.#flush();
  }

  /** Parts are drawn only here and at the end, so a reader that was behind never sees an attempt that is already discarded. */
  caughtUp(feed: Feed): string {
    if (!this.#isRepeating) this.#draw();
    const waits = this.#builder.view.waits.filter(isForPerson);
    // Clients take a stream that just stops for a success.
    if (feed.isClosed) this.#end(() => this.#dialect.fail(HIDDEN_ERROR.message));
    else if (feed.isParked && !this.#isRepeating && waits.length > 0 && !this.#hasAnsweredWaitOpen())
      this.#end(() => this.#dialect.pause(waits));
    return this.#flush();
  }

  #notePart(change: PartChange): void {
    const shown = this.#texts.get(this.#drawn.get(change.key)?.id ?? '');
    if (change.type !== 'part.delta' || this.#hasChanged || !shown?.isOpen) {
      this.#hasChanged = true;
      return;
    }
    shown.piece = { ...shown.piece, text: shown.piece.text + change.text };
    this.#chunks.push(...this.#dialect.addText(shown.piece, change.text));
  }

  #noteEvent(event: RemoteEvent): void {
    // The answer's own stream arrives as parts too.
    if ('nodeId' in event && event.nodeId === ANSWER_NODE && event.depth === 0) return;
    if (event.type === 'snapshot') {
      this.#hasChanged = true;
      this.#isRepeating &&= this.#hasAnsweredWaitOpen() || this.#builder.parts.size === 0;
    } else if (event.type === 'wait.end') this.#isRepeating &&= !this.#answered.includes(event.waitId);
    else if (!this.#isRepeating && isOther(event)) this.#chunks.push(...this.#dialect.other(event));

    const { result } = this.#builder.view;
    if (!result) return;
    this.#hasChanged = true;
    this.#draw();
    this.#end(() => this.#dialect.finish(result));
  }

  #hasAnsweredWaitOpen(): boolean {
    return this.#builder.view.waits.some(({ waitId }) => this.#answered.includes(waitId));
  }

  #draw(): void {
    if (this.#hasChanged) this.#drawParts();
    this.#hasChanged = false;
    const { vars = {} } = this.#builder.view;
    const before = this.#vars;
    this.#vars = JSON.stringify(vars);
    if (this.#vars !== before) this.#chunks.push(...this.#dialect.vars(vars));
  }

  #drawParts(): void {
    const hasEnded = this.#builder.view.result !== undefined;
    const keyed = [...this.#builder.parts.values()];
    const all = toPieces(
      this.#runId,
      keyed.map(({ part }) => part),
      hasEnded,
    );
    const selected = new Map(this.#dialect.select(all).map((piece) => [piece.id, piece]));
    this.#withdrawAllBut(selected, new Set(all.filter((_, index) => keyed[index]?.isStreaming)));
    const before = this.#drawn;
    this.#drawn = new Map();
    for (const [index, { key, part, isStreaming = false }] of keyed.entries()) {
      const piece = all[index] as Piece;
      if (!selected.has(piece.id)) continue;
      // This request has answered the wait, but the part may not show that yet. Drawing it would ask the user again.
      if ('waitId' in piece && this.#answered.includes(piece.waitId)) continue;
      this.#drawn.set(key, { id: piece.id, part });
      if (isTextPiece(piece)) this.#drawText(piece, isStreaming);
      if (hasEnded || before.get(key)?.part !== part) this.#chunks.push(...this.#dialect.show(piece));
    }
  }

  /**
   * Takes back each text that the client shows but that can't be extended into the current piece of the same id. A text
   * that has ended can't be extended at all.
   */
  #withdrawAllBut(pieces: ReadonlyMap<string, Piece>, streaming: ReadonlySet<Piece>): void {
    const stale = [...this.#texts.values()].flatMap(({ piece: shown, isOpen }) => {
      const piece = pieces.get(shown.id);
      if (!piece || !isTextPiece(piece)) return shown;
      const fits = isOpen ? piece.text.startsWith(shown.text) : piece.text === shown.text && !streaming.has(piece);
      return fits ? [] : shown;
    });
    if (stale.length === 0) return;
    const { chunks, alsoGone = [] } = this.#dialect.withdraw(stale);
    this.#chunks.push(...chunks);
    for (const id of [...stale.map((piece) => piece.id), ...alsoGone]) this.#texts.delete(id);
  }

  #drawText(piece: TextPiece, isStreaming: boolean): void {
    const shown = this.#texts.get(piece.id);
    if (shown && !shown.isOpen) return;
    const delta = piece.text.slice(shown?.piece.text.length);
    if (!shown) this.#chunks.push(...this.#dialect.startText(piece));
    if (delta !== '') this.#chunks.push(...this.#dialect.addText(piece, delta));
    if (!isStreaming) this.#chunks.push(...this.#dialect.endText(piece));
    this.#texts.set(piece.id, { piece, isOpen: isStreaming });
  }

  #end(last: () => Chunk[]): void {
    for (const { piece, isOpen } of this.#texts.values())
      if (isOpen) this.#chunks.push(...this.#dialect.endText(piece));
    this.#chunks.push(...last());
    this.isDone = true;
  }

  #flush(): string {
    return this.#chunks.splice(0).map(formatFrame).join('') + ((this.isDone && this.#dialect.trailer) || '');
  }
}

function isOther(event: RemoteEvent): boolean {
  const isRootsOwn = event.depth === 0 && ['run.start', 'result', 'run.end'].includes(event.type);
  return !isRootsOwn && event.type !== 'wait';
}
