import type { ThreadEntry } from '../../../machines/thread.js';
import type { RunEvent } from '../../define/events.js';
import { LiveParts } from '../../store/thread/live-parts.js';
import { isEnding } from '../../store/thread/messages.js';
import type { PartChange } from '../../store/thread/part-changes.js';
import type { Exposure } from '../exposure.js';

type Whole = Extract<PartChange, { type: 'part' }>;

/** Wraps `LiveParts`, and passes on only the changes to a message's parts that a browser may see. */
export class ShownParts {
  readonly #live = new LiveParts();
  readonly #exposure: Exposure;
  /** Every part in order, as the browser has it. A hidden part keeps its place, with the value undefined. */
  readonly #parts = new Map<string, Whole | undefined>();
  #hasFailed = false;

  constructor(exposure: Exposure) {
    this.#exposure = exposure;
  }

  add(entry: ThreadEntry): PartChange[] {
    const outcome = isEnding(entry) ? entry.result : undefined;
    return this.#live.add(entry).flatMap((change) => this.#expose(change, outcome));
  }

  hear(event: RunEvent): PartChange[] {
    // Only the stored ending can say whether a failed run's answer may be shown.
    this.#hasFailed ||= event.type === 'state' && event.depth === 0 && event.state === 'failed';
    return this.#hasFailed ? [] : this.#live.hear(event).flatMap((change) => this.#expose(change));
  }

  #expose(change: PartChange, outcome?: Parameters<Exposure['exposePart']>[1]): PartChange[] {
    const { key } = change;
    const known = this.#parts.get(key);
    if (change.type !== 'part') {
      if (change.type === 'part.drop') this.#parts.delete(key);
      else if (known && 'text' in known.part)
        this.#parts.set(key, { ...known, part: { ...known.part, text: known.part.text + change.text } });
      return known ? [change] : [];
    }
    const part = this.#exposure.exposePart(change.part, change.isAnswer && outcome);
    const shown = part && { ...change, part };
    const wasHidden = !known && this.#parts.has(key);
    this.#parts.set(key, shown);
    if (!shown || (known && JSON.stringify(known) === JSON.stringify(shown))) return [];
    if (!wasHidden) return [shown];
    // A hidden call becomes visible once it needs an approval. Later parts are dropped and sent again behind it, so
    // that the order is the same as after a reload.
    const all = [...this.#parts.values()];
    const later = all.slice(all.indexOf(shown) + 1).filter((one) => one !== undefined);
    return [...later.map((one): PartChange => ({ type: 'part.drop', key: one.key })), shown, ...later];
  }
}
