// Delivers a stage's events while it is still at work. A signal tells the workflow when a stream opens, and the text
// goes to followers through the store.
import pLimit from 'p-limit';
import type { EventBody, RunEvent } from '../../define/events.js';
import { pushJoined } from '../../define/text-stream.js';
import { Broadcaster, UNNUMBERED } from '../../run/shared/broadcaster.js';
import { createReceiver, send } from '../../run/shared/messages.js';
import { type Message, OWNERS } from '../../run/shared/peers.js';
import { runKey, type Store } from '../../store/store.js';
import { PAGE_CHARS } from './payload.js';

/** How long to wait before signalling a stream's start. A stage that ends sooner needs no signal. */
const GATHER_MS = 30;

export class LiveEvents {
  /** The events that were signalled. The report has them too, in case a signal was lost. */
  readonly batches: EventBody[][] = [];
  readonly #store: Store;
  readonly #id: string;
  readonly #signal: (index: number, events: EventBody[]) => Promise<void>;
  readonly #broadcaster: Broadcaster;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #listening: Promise<() => void> | undefined;
  readonly #inTurn = pLimit(1);

  constructor(store: Store, id: string, signal: (index: number, events: EventBody[]) => Promise<void>) {
    this.#store = store;
    this.#id = id;
    this.#signal = signal;
    this.#broadcaster = new Broadcaster(
      () => {},
      (batch) => void send(store, runKey(id), batch),
    );
  }

  /** Adds the event to `events`. Soon after a stream opens, those events are moved into a batch and signalled. */
  add(events: EventBody[], event: EventBody): void {
    pushJoined(events, event);
    if (event.type === 'stream.delta')
      this.#broadcaster.event({ ...event, seq: UNNUMBERED, at: Date.now() } as RunEvent);
    else if (event.type === 'stream.start') this.#timer ??= setTimeout(() => this.#send(events), GATHER_MS);
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#inTurn(() => {});
    (await this.#listening)?.();
  }

  #send(events: EventBody[]): void {
    this.#timer = undefined;
    if (JSON.stringify(events).length > PAGE_CHARS) return;
    const batch = events.splice(0);
    const index = this.batches.push(batch) - 1;
    const hear = (message: Message): void => {
      if (message.kind === 'follow' && message.runId === this.#id) this.#broadcaster.want(message.isBehind);
    };
    // Errors are ignored, since the activity's report has the same events.
    this.#listening ??= (async () => this.#store.subscribe(OWNERS, createReceiver(hear)))().catch(() => () => {});
    void this.#inTurn(() => this.#listening?.then(() => this.#signal(index, batch)).catch(() => {}));
  }
}
