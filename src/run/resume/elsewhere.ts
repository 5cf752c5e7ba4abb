// What a process knows of a stored run that it doesn't have.
import type { LoopContext } from '../../../machines/loop/context.js';
import type { RunResult } from '../../../machines/outcome.js';
import type { RunEvent } from '../../define/events.js';
import { isEnded } from '../../store/steps.js';
import type { RunSummary, Store } from '../../store/store.js';
import type { Position } from '../journal.js';
import type { OpenWait } from '../session/waits.js';
import { isUnowned } from '../shared/follower.js';
import { StoredEvents } from '../shared/stored-events.js';

export class Elsewhere {
  status: RunSummary['status'] = 'waiting';
  waits: readonly OpenWait[];
  result: RunResult | undefined;
  readonly #store: Store;
  readonly #id: string;
  readonly #left: Position;
  #stored: StoredEvents | undefined;

  constructor(store: Store, id: string, left: Position, waits: readonly OpenWait[]) {
    this.#store = store;
    this.#id = id;
    this.#left = left;
    this.waits = waits;
  }

  get deadline(): number | undefined {
    const deadlines = this.waits.flatMap(({ deadline }) => deadline ?? []);
    return deadlines.length > 0 ? Math.min(...deadlines) : undefined;
  }

  get root(): LoopContext | undefined {
    return this.#stored?.root;
  }

  get nextSeq(): number {
    return this.#stored?.next ?? 0;
  }

  /** The events since the last call that asked for them, or nothing if the run has been removed. */
  async read(withEvents: boolean): Promise<RunEvent[] | undefined> {
    const from = this.#stored?.index ?? this.#left.index;
    const news = withEvents ? await this.#store.read(this.#id, { from }) : undefined;
    const summary = withEvents ? news?.summary : await this.#store.readSummary(this.#id);
    if (!summary || summary.startedAt !== this.#left.startedAt) return undefined;
    const hadEnded = isEnded(this.status);
    this.status = summary.status;
    this.waits = summary.waits ?? [];
    if (!news || (news.steps.length === 0 && !this.#stored)) return [];

    const stored = this.#stored ?? (await this.#readUpTo(from));
    this.#stored = stored;
    const placed = news.steps.flatMap((step) => stored.of(step));
    // The owner stores the last events after the ending, unless it dies first.
    if (isEnded(summary.status) && !stored.hasEnding && hadEnded && (await isUnowned(this.#store, this.#id)))
      placed.push(...stored.ending(summary.updatedAt));
    const events = placed.map(({ event }) => event);
    const ending = events.findLast((event) => event.type === 'result' && event.depth === 0);
    if (ending?.type === 'result') {
      const { type: _type, seq: _seq, at: _at, iteration: _iteration, depth: _depth, ...result } = ending;
      this.result = result;
    }
    return events;
  }

  /** Later steps are changes to the context as it was then. */
  async #readUpTo(index: number): Promise<StoredEvents> {
    const stored = new StoredEvents(this.#id);
    stored.index = this.#left.base;
    const { steps = [] } = (await this.#store.read(this.#id, { from: stored.index })) ?? {};
    for (const step of steps.slice(0, index - stored.index)) stored.of(step);
    return stored;
  }
}
