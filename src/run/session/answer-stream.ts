import type { Outcome } from '../../../machines/outcome.js';
import { ANSWER_NODE, type Emit, type EventBody } from '../../define/events.js';
import { streamWhole } from '../../define/text-stream.js';

type StreamEvent = Extract<EventBody, { nodeId: string }>;
type Reference = Extract<EventBody, { type: 'reference' }>;

/**
 * Makes sure that a run's answer node ends up with the answer exactly once, and never shows text that a guard still
 * holds back.
 */
export class AnswerStream {
  readonly #publish: Emit;
  /** The text of each stream that hasn't been discarded. */
  readonly #texts = new Map<string, string>();
  readonly #held = new Set<string>();
  readonly #references: Reference[] = [];
  #holds: boolean;
  /** The text that had streamed when the model began a call. It is kept here until its turn is in the history. */
  #remark = '';

  constructor(publish: Emit, holds: boolean) {
    this.#publish = publish;
    this.#holds = holds;
  }

  /** What the user has read of the turn that is under way. */
  get text(): string {
    return [...this.#texts.values()].join('') || this.#remark;
  }

  forgetRemark(): void {
    this.#remark = '';
  }

  pass(event: StreamEvent): void {
    const { streamId } = event;
    if (this.#holds) {
      this.#held.add(streamId);
      return;
    }
    if (event.type === 'stream.discard' && event.staysInMessage) this.#remark = this.#texts.get(streamId) ?? '';
    if (event.type === 'stream.delta') this.#texts.set(streamId, this.#texts.get(streamId) + event.text);
    else if (event.type === 'stream.start') this.#texts.set(streamId, '');
    else if (event.type === 'stream.discard') this.#texts.delete(streamId);
    this.#publish(event);
  }

  isHeld(streamId: string | undefined): boolean {
    return streamId !== undefined && this.#held.has(streamId);
  }

  /** Keeps a reference until the answer's stream is known. */
  cite(reference: Reference): void {
    this.#references.push(reference);
  }

  /** Discards all that has streamed as the answer, since it turned out not to be. */
  withdraw(staysInMessage?: true): void {
    for (const streamId of [...this.#texts.keys()])
      this.pass({ type: 'stream.discard', streamId, nodeId: ANSWER_NODE, ...(staysInMessage && { staysInMessage }) });
  }

  /**
   * Streams the final answer, unless it is on show already. Returns the kept references, each with the id of the
   * answer's stream if there is one.
   */
  deliver({ answer, status }: Outcome): Reference[] {
    this.#holds = false;
    const isShown = [...this.#texts.values()].join('') === (answer ?? '');
    // What a user has read before cancelling stays on the screen.
    if (!isShown && (answer !== undefined || status !== 'cancelled')) {
      this.withdraw(status === 'cancelled' || undefined);
      const target = { nodeId: ANSWER_NODE, contentType: 'text/markdown' };
      if (answer) streamWhole((event) => this.pass(event as StreamEvent), target, answer);
    }
    const streamId = [...this.#texts.keys()].at(-1);
    return this.#references.splice(0).map((reference) => ({ ...reference, streamId }));
  }
}
