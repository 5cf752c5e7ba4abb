// Holds the messages that a page has sent until the thread's stream reports them, so that they can be shown at once.
import type { ThreadMessage, UserMessage } from '../store/thread/messages.js';
import type { ThreadUpdate } from './protocol.js';

export type Outgoing = {
  readonly message: UserMessage;
  readonly replace?: string;
  /** Set once the server has stored it. */
  runId?: string;
  /** Is true if the stream has reported a message with this text, before the response to the request has come. */
  isEchoed?: boolean;
  /**
   * Is true if the message was stored before the latest stream opened. If that stream doesn't report it, it has been
   * erased.
   */
  isDue?: boolean;
};

export class Outbox {
  all: readonly Outgoing[] = [];
  /** The runs that this window began. */
  readonly #own = new Set<string>();
  /** The runs that began while this window was open. */
  readonly #witnessed = new Set<string>();

  get unechoed(): Outgoing[] {
    return this.all.filter(({ isEchoed }) => !isEchoed);
  }

  /** Whether another window began this run while this one was open. */
  isAnothers(runId: string): boolean {
    return this.all.length === 0 && this.#witnessed.has(runId) && !this.#own.has(runId);
  }

  add(outgoing: Outgoing): void {
    this.all = [...this.all, outgoing];
  }

  remove(outgoing: Outgoing): void {
    this.all = this.all.filter((other) => other !== outgoing);
  }

  /** Notes that the server has stored the message. It stays in the outbox until the stream has reported it. */
  accept(outgoing: Outgoing, runId: string, shown: readonly ThreadMessage[]): void {
    Object.assign(outgoing, { runId, isEchoed: false });
    this.#own.add(runId);
    if (this.#witnessed.has(runId) || hasRun(shown, runId)) this.remove(outgoing);
  }

  /** `shown` are the messages before this update, and undefined while the thread is loading. */
  hear(update: Extract<ThreadUpdate, { type: 'run' | 'thread' }>, shown: readonly ThreadMessage[] | undefined): void {
    // The stream may report a message before the response has named its run. Until then, it is matched by its text.
    const posted = this.all.find(({ runId }) => !runId);
    const told = update.messages.findLast(({ role }) => role === 'user');
    if (posted && shown && told?.text === posted.message.text)
      posted.isEchoed ||= !this.#own.has(told.runId) && !hasRun(shown, told.runId);
    if (update.type === 'run' && update.isNew) this.#witnessed.add(update.runId);
    this.all = this.all.filter(({ runId }) => !hasRun(update.messages, runId));
  }

  markDue(): void {
    for (const outgoing of this.all) outgoing.isDue = outgoing.runId !== undefined;
  }

  dropDue(): void {
    this.all = this.all.filter(({ isDue }) => !isDue);
  }

  /** Gives the thread as it will be once these messages have arrived. */
  appendTo(stored: readonly ThreadMessage[]): readonly ThreadMessage[] {
    let messages = stored;
    for (const { message, replace } of this.unechoed) {
      const index = messages.findLastIndex(({ id }) => id === replace);
      messages = [...(index < 0 ? messages : messages.slice(0, index)), message];
    }
    return messages;
  }
}

function hasRun(messages: readonly ThreadMessage[], id: string | undefined): boolean {
  return messages.some(({ runId }) => runId === id);
}
