// A run as one chat reply: its answer's text, the calls that need approval, and how it ended.
import type { JsonObject } from '../../../machines/json.js';
import { isForPerson } from '../../../machines/wait.js';
import { ANSWER_NODE, type RunEventOf } from '../../define/events.js';
import type { OpenWait } from '../../run/session/waits.js';
import { type Encoder, frame } from '../event-stream.js';
import { HIDDEN_ERROR } from '../exposure.js';
import type { Entry, Feed } from '../feed.js';
import { isPartChange, type RemoteEvent } from '../protocol.js';
import { emptyView, type ViewedResult, type ViewedStream } from '../view.js';
import { ViewBuilder } from '../view-builder.js';

export type Chunk = { readonly type: string; readonly [field: string]: unknown };
export type WaitEnding = RunEventOf<'wait.end'>['how'];

/** How one client's protocol says each thing. */
export interface Dialect {
  readonly headers?: Readonly<Record<string, string>>;
  /** What follows the last chunk. */
  readonly trailer?: string;
  begin(): Chunk[];
  startText(id: string): Chunk[];
  addText(id: string, delta: string): Chunk[];
  endText(id: string): Chunk[];
  /** These texts, which have ended, are not the answer. */
  withdraw(ids: readonly string[]): Chunk[];
  startWait(wait: OpenWait): Chunk[];
  endWait(waitId: string, how: WaitEnding): Chunk[];
  vars(vars: JsonObject): Chunk[];
  /** A status line, or an event that the app has exposed. */
  other(event: RemoteEvent): Chunk[];
  pause(waits: readonly OpenWait[]): Chunk[];
  finish(result: ViewedResult): Chunk[];
  fail(message: string): Chunk[];
}

/** For a reply that goes on after a wait. */
export interface Continuing {
  /** The client has had the reply up to where these were answered. */
  readonly answered: readonly string[];
  /** The waits that the client shows as open. */
  readonly shown: readonly string[];
}

export class ReplyEncoder implements Encoder {
  readonly #dialect: Dialect;
  readonly #answered: readonly string[];
  readonly #builder = new ViewBuilder(emptyView);
  readonly #waits: Set<string>;
  /** The answer's streams that the client shows. A stream that is sent again gets another id. */
  readonly #texts = new Map<string, { readonly id: string; isOpen: boolean }>();
  #textCount = 0;
  #vars = '{}';
  #chunks: Chunk[];
  #isRepeating: boolean;
  isDone = false;

  constructor(dialect: Dialect, { answered, shown }: Continuing = { answered: [], shown: [] }) {
    this.#dialect = dialect;
    this.#answered = answered;
    this.#waits = new Set(shown);
    this.#isRepeating = answered.length > 0;
    this.#chunks = dialect.begin();
  }

  get headers(): Encoder['headers'] {
    return this.#dialect.headers;
  }

  write({ event }: Entry): string {
    if (isPartChange(event)) return '';
    this.#builder.apply(event);
    if (event.type === 'wait.end') this.#endWait(event.waitId, event.how);
    const text = event.type === 'stream.delta' && this.#texts.get(event.streamId);
    if (text) {
      if (!this.#isRepeating) this.#chunks.push(...this.#dialect.addText(text.id, event.text));
      return this.#flush();
    }
    const { result, waits } = this.#builder.view;
    const isAnswered =
      event.type === 'snapshot'
        ? !waits.some(({ waitId }) => this.#answered.includes(waitId))
        : event.type === 'wait.end' && this.#answered.includes(event.waitId);
    if (result || isAnswered) this.#isRepeating = false;
    const texts = this.#textChunks(result);
    if (this.#isRepeating) return this.#flush();
    this.#chunks.push(...texts, ...this.#varChunks(), ...(isOther(event) ? this.#dialect.other(event) : []));
    for (const wait of waits) if (!this.#answered.includes(wait.waitId)) this.#startWait(wait);
    if (!result) return this.#flush();
    for (const waitId of this.#waits) this.#endWait(waitId, 'cancelled');
    const { status, error = HIDDEN_ERROR } = result;
    return this.#end(status === 'failed' ? this.#dialect.fail(error.message) : this.#dialect.finish(result));
  }

  caughtUp(feed: Feed): string {
    // Clients take a stream that just stops for a success.
    if (feed.isClosed) return this.#end(this.#dialect.fail(HIDDEN_ERROR.message));
    const forPeople = this.#builder.view.waits.filter(isForPerson);
    return feed.isParked && !this.#isRepeating && forPeople.length > 0
      ? this.#end(this.#dialect.pause(forPeople))
      : this.#flush();
  }

  /** Brings the client's text in line with the view's. */
  #textChunks(result: ViewedResult | undefined): Chunk[] {
    const dialect = this.#isRepeating ? undefined : this.#dialect;
    let streams: Pick<ViewedStream, 'streamId' | 'text' | 'done'>[] = this.#builder.view.streams.filter(isAnswer);
    if (result?.answer !== undefined && result.answer !== streams.map(({ text }) => text).join(''))
      streams = [{ streamId: 'result', text: result.answer, done: true }];
    const chunks: (Chunk[] | undefined)[] = [];
    if ([...this.#texts.keys()].some((id) => !streams.some(({ streamId }) => streamId === id))) {
      chunks.push(this.#closeTexts(), dialect?.withdraw([...this.#texts.values()].map(({ id }) => id)));
      this.#texts.clear();
    }
    for (const { streamId, text, done } of streams) {
      // An empty stream would show as an empty message.
      if (text === '') continue;
      let shown = this.#texts.get(streamId);
      if (!shown) {
        shown = { id: `${streamId}-${this.#textCount++}`, isOpen: dialect !== undefined };
        this.#texts.set(streamId, shown);
        chunks.push(dialect?.startText(shown.id), dialect?.addText(shown.id, text));
      }
      if (done && shown.isOpen) chunks.push(dialect?.endText(shown.id));
      shown.isOpen &&= !done;
    }
    return chunks.flatMap((some) => some ?? []);
  }

  #closeTexts(): Chunk[] {
    const open = [...this.#texts.values()].filter(({ isOpen }) => isOpen);
    for (const text of open) text.isOpen = false;
    return open.flatMap(({ id }) => this.#dialect.endText(id));
  }

  #varChunks(): Chunk[] {
    const { vars = {} } = this.#builder.view;
    const before = this.#vars;
    this.#vars = JSON.stringify(vars);
    return this.#vars === before ? [] : this.#dialect.vars(vars);
  }

  #startWait(wait: OpenWait): void {
    if (!isForPerson(wait) || this.#waits.has(wait.waitId)) return;
    this.#waits.add(wait.waitId);
    this.#chunks.push(...this.#dialect.startWait(wait));
  }

  #endWait(waitId: string, how: WaitEnding): void {
    if (this.#waits.delete(waitId)) this.#chunks.push(...this.#dialect.endWait(waitId, how));
  }

  #end(last: readonly Chunk[]): string {
    this.#chunks.push(...this.#closeTexts(), ...last);
    this.isDone = true;
    return this.#flush() + (this.#dialect.trailer ?? '');
  }

  #flush(): string {
    return this.#chunks.splice(0).map(frame).join('');
  }
}

function isAnswer({ nodeId, depth }: { nodeId: string; depth: number }): boolean {
  return nodeId === ANSWER_NODE && depth === 0;
}

function isOther(event: RemoteEvent): boolean {
  if ('nodeId' in event) return !isAnswer(event);
  const isRootsOwn = event.depth === 0 && ['run.start', 'result', 'run.end', 'snapshot'].includes(event.type);
  return !isRootsOwn && event.type !== 'wait' && event.type !== 'wait.end';
}
