import type { Outcome } from '../../../machines/outcome.js';
import { ANSWER_NODE, type Emit, type EventBody } from '../../define/events.js';
import { streamWhole } from '../../define/text-stream.js';

type Reference = Extract<EventBody, { type: 'reference' }>;

/** Sees one run's events, so that every stream ends, and the answer's node ends up holding the answer, once. */
export class StreamLedger {
  readonly #emit: Emit;
  /** Streams that are open, and the answer node's until they are discarded. */
  #streams: { streamId: string; nodeId: string; open: boolean; text: string }[] = [];
  #latest: string | undefined;
  #forAnswer: Reference[] = [];

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  pass(event: EventBody, finalizing: boolean): void {
    if (event.type === 'reference' && !event.streamId) {
      if (finalizing) this.#forAnswer.push(event);
      else this.#emit({ ...event, streamId: this.#latest });
      return;
    }
    this.#note(event);
    this.#emit(event);
  }

  /** For a stage that was interrupted, or that left a stream behind. */
  endOpen(): void {
    for (const { streamId, nodeId, open } of this.#streams)
      if (open) this.pass({ type: 'stream.end', streamId, nodeId }, false);
  }

  /** The run goes on, so what it streamed as its answer was not the answer. */
  withdrawAnswer(): void {
    for (const { streamId, nodeId } of this.#streams) this.pass({ type: 'stream.discard', streamId, nodeId }, false);
  }

  deliver({ answer, status }: Outcome): void {
    const isShown = this.#streams.map((stream) => stream.text).join('') === (answer ?? '');
    // What a user has read before cancelling stays on the screen.
    if (!isShown && (answer !== undefined || status !== 'cancelled')) {
      this.withdrawAnswer();
      if (answer)
        streamWhole((event) => this.pass(event, false), { nodeId: ANSWER_NODE, contentType: 'text/markdown' }, answer);
    }
    const streamId = this.#streams.at(-1)?.streamId ?? this.#latest;
    for (const reference of this.#forAnswer) this.#emit({ ...reference, streamId });
  }

  #note(event: EventBody): void {
    if (event.type === 'stream.start') {
      this.#streams = [...this.#streams, { streamId: event.streamId, nodeId: event.nodeId, open: true, text: '' }];
      this.#latest = event.streamId;
    } else if (event.type === 'stream.discard' || (event.type === 'stream.end' && event.nodeId !== ANSWER_NODE)) {
      this.#streams = this.#streams.filter((stream) => stream.streamId !== event.streamId);
    } else if (event.type === 'stream.end' || (event.type === 'stream.delta' && event.nodeId === ANSWER_NODE)) {
      const stream = this.#streams.find(({ streamId }) => streamId === event.streamId);
      if (stream && event.type === 'stream.end') stream.open = false;
      if (stream && event.type === 'stream.delta') stream.text += event.text;
    }
  }
}
