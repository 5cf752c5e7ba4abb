// A message while its run is at work: the stored parts, and after them the text and the reasoning that are streaming.

import type { ThreadEntry } from '../../../machines/thread.js';
import { ANSWER_NODE, type RunEvent, type RunEventOf } from '../../define/events.js';
import { isEnding } from './messages.js';
import type { PartChange } from './part-changes.js';
import { type KeyedPart, StoredParts, turnKey } from './parts.js';

/**
 * A part that is streaming. `streams` has each stream's text. `isLeft` means that they were discarded but stay in the
 * message, and that the stored part has yet to come.
 */
type Streaming = {
  readonly type: 'text' | 'reasoning';
  readonly streams: Map<string, string>;
  isShown?: true;
  isLeft?: true;
};

/**
 * Turns a run's entries and events into changes to its message. Applied in order, they lead to the parts that a reload
 * shows. For that to hold, every entry in the store must be added before any event for which `needsEntries` is true.
 * Entries may be ahead of the events.
 */
export class LiveParts {
  readonly #stored = new StoredParts();
  readonly #streaming = new Map<string, Streaming>();
  /** The key of each stream's part, by the stream's id. */
  readonly #keys = new Map<string, string>();
  #hasEnded = false;

  /**
   * Whether the stored entries have to be added before this event. A run's work begins only once its last step is
   * stored, so such an event is later than all of them.
   */
  static needsEntries(event: RunEvent): boolean {
    return event.type === 'stream.start' ? isPart(event) : event.type === 'wait' || event.type === 'result';
  }

  /** Takes one of the run's entries, and returns the changes. Give it each entry once, in order. */
  add(entry: ThreadEntry): PartChange[] {
    const stored = this.#stored.add(entry);
    const isLast = isEnding(entry);
    this.#hasEnded ||= isLast;
    const settled = stored.map((keyed): PartChange => {
      // The ending doesn't say in which turn its text streamed, so that part is found by its text.
      const key = (isLast && this.#findStreamed(keyed)) || keyed.key;
      this.#streaming.delete(key);
      return { type: 'part', ...keyed, key };
    });
    const hasCalls = entry.kind === 'turn' && entry.calls !== undefined;
    return [...this.#dropWhere(({ isLeft }) => isLast || (hasCalls && isLeft === true)), ...settled];
  }

  hear(event: RunEvent): PartChange[] {
    if (this.#hasEnded) return [];
    if (event.type === 'stream.start') return isPart(event) ? this.#open(event) : [];
    if (event.type === 'retry' && !event.forge) return this.#dropWhere(({ isLeft }) => isLeft === true);
    // A run that goes on in another process repeats the step that was cut off.
    if (event.type === 'run.start' && event.depth === 0) return this.#dropWhere(() => true);
    if (event.type !== 'stream.delta' && event.type !== 'stream.discard') return [];
    const key = this.#keys.get(event.streamId) ?? '';
    const part = this.#streaming.get(key);
    const known = part?.streams.get(event.streamId);
    if (!part || known === undefined) return [];
    if (event.type === 'stream.delta') {
      part.streams.set(event.streamId, known + event.text);
      const text = (known === '' && part.isShown && part.type === 'reasoning' ? '\n' : '') + event.text;
      return part.isShown ? [{ type: 'part.delta', key, text }] : this.#show(key, part);
    }
    if (event.staysInMessage) part.isLeft = true;
    else part.streams.delete(event.streamId);
    if (event.staysInMessage || known === '') return [];
    return [{ type: 'part.drop', key }, ...this.#show(key, part)];
  }

  #open(event: RunEventOf<'stream.start'>): PartChange[] {
    const type = event.isReasoning ? 'reasoning' : 'text';
    const { runId, iteration } = event.from ?? event;
    const key = turnKey(runId, iteration, type);
    // Reasoning that begins after the text is shown once it is stored.
    const isLate =
      type === 'reasoning' &&
      !this.#streaming.has(key) &&
      this.#streaming.get(turnKey(runId, iteration, 'text'))?.isShown;
    if (isLate || this.#stored.has(key)) return [];
    const dropped = type === 'text' ? this.#dropWhere(({ isLeft }) => isLeft === true) : [];
    const part = this.#streaming.get(key) ?? { type, streams: new Map() };
    part.streams.set(event.streamId, '');
    this.#streaming.set(key, part);
    this.#keys.set(event.streamId, key);
    return dropped;
  }

  #show(key: string, part: Streaming): PartChange[] {
    const text = joinStreams(part);
    part.isShown = text !== '' || undefined;
    return part.isShown ? [{ type: 'part', key, part: { type: part.type, text }, isStreaming: true }] : [];
  }

  #findStreamed({ part }: KeyedPart): string | undefined {
    const isStart = (streaming: Streaming): boolean =>
      streaming.isShown === true && part.type === streaming.type && part.text.startsWith(joinStreams(streaming));
    return [...this.#streaming].find(([, streaming]) => isStart(streaming))?.[0];
  }

  #dropWhere(isOver: (part: Streaming) => boolean): PartChange[] {
    const over = [...this.#streaming].filter(([, part]) => isOver(part));
    for (const [key] of over) this.#streaming.delete(key);
    return over.flatMap(([key, { isShown }]): PartChange[] => (isShown ? [{ type: 'part.drop', key }] : []));
  }
}

function isPart({ isReasoning, nodeId, depth }: RunEventOf<'stream.start'>): boolean {
  return isReasoning === true || (nodeId === ANSWER_NODE && depth === 0);
}

function joinStreams({ type, streams }: Streaming): string {
  return [...streams.values()].filter(Boolean).join(type === 'text' ? '' : '\n');
}
