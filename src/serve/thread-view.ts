// Folds the updates of a thread's stream into its messages.
import type { AssistantMessage, ThreadMessage } from '../store/thread/messages.js';
import { applyPartChange, type PartsByKey } from '../store/thread/part-changes.js';
import { isPartChange, type ThreadUpdate } from './protocol.js';

type UpdateOf<Type> = Extract<ThreadUpdate, { type: Type }>;

/**
 * A thread's messages as a page shows them. A message that didn't change stays the same object, which spares a render.
 */
export class ThreadView {
  /** Undefined until the thread has loaded. */
  state: UpdateOf<'state'> | undefined;
  hasEarlier = false;
  /** The stored messages. The parts of runs that haven't ended are in `#live` instead. */
  #stored: readonly ThreadMessage[] = [];
  readonly #live = new Map<string, { readonly parts: PartsByKey; drawn?: AssistantMessage }>();
  /** Changes to runs that are earlier than the loaded messages. */
  readonly #unloaded = new Map<string, UpdateOf<'run'>>();
  #messages: readonly ThreadMessage[] | undefined;

  get messages(): readonly ThreadMessage[] {
    this.#messages ??= this.#draw();
    return this.#messages;
  }

  /** The answer that this run is streaming. */
  joinReply(runId: string): string {
    const parts = [...(this.#live.get(runId)?.parts.values() ?? [])];
    return parts.map(({ part, isStreaming }) => (isStreaming && part.type === 'text' ? part.text : '')).join('');
  }

  apply(update: ThreadUpdate): void {
    if (update.type === 'state') this.state = update;
    else if (update.type === 'run') this.#applyRun(update);
    else if (update.type === 'thread') {
      this.#store(update.messages);
      this.hasEarlier = update.hasEarlier ?? false;
      this.#live.clear();
      this.#unloaded.clear();
    } else if (isPartChange(update)) {
      const live = this.#live.get(update.runId);
      if (!live) return;
      applyPartChange(live.parts, update);
      live.drawn = this.#messages = undefined;
    }
  }

  /**
   * Adds a page of earlier messages in front of the message `before`. Does nothing if that message has gone meanwhile.
   */
  prepend(before: string, { messages, hasEarlier = false }: Omit<UpdateOf<'thread'>, 'type'>): void {
    const index = this.#stored.findIndex(({ id }) => id === before);
    if (index < 0) return;
    this.#store([...messages, ...this.#stored.slice(index)]);
    this.hasEarlier = hasEarlier;
    for (const update of [...this.#unloaded.values()]) this.#place(update);
  }

  #applyRun(update: UpdateOf<'run'>): void {
    const { runId, parts } = update;
    const kept = parts === 'kept' && this.#live.get(runId)?.parts;
    if (parts) this.#live.set(runId, { parts: kept || new Map() });
    else this.#live.delete(runId);
    this.#place(update);
  }

  #place(update: UpdateOf<'run'>): void {
    const { runId, messages, isNew } = update;
    const stored = this.#stored;
    const end = stored.findLastIndex((message) => message.runId === runId) + 1;
    let start = end;
    while (stored[start - 1]?.runId === runId) start--;
    // The run's first message never changes, so the object that the page already has is kept.
    const own = messages.map(
      (one) => (one.role === 'user' && one.id === stored[start]?.id ? stored[start] : one) as ThreadMessage,
    );
    this.#unloaded.delete(runId);
    if (end > 0) this.#store(stored.toSpliced(start, end - start, ...own));
    else if (isNew) this.#store([...stored, ...messages]);
    else this.#unloaded.set(runId, update);
  }

  #store(messages: readonly ThreadMessage[]): void {
    this.#stored = messages;
    this.#messages = undefined;
  }

  #draw(): ThreadMessage[] {
    const messages = [...this.#stored];
    for (const [runId, live] of this.#live) {
      const index = messages.findLastIndex((message) => message.runId === runId);
      const last = messages[index];
      const known = last?.role === 'assistant' ? last : undefined;
      if (!last || (!known && live.parts.size === 0)) continue;
      const start = {
        id: `${runId}:answer`,
        role: 'assistant',
        text: '',
        runId,
        at: last.at,
        status: 'running',
        actions: [],
      } as const;
      live.drawn ??= { ...start, ...known, parts: [...live.parts.values()].map(({ part }) => part) };
      messages.splice(known ? index : index + 1, known ? 1 : 0, live.drawn);
    }
    return messages;
  }
}
