// The secrets that a `redact` has removed in any run of a thread. They are read apart from the messages, so they
// outlast summaries.
import type { NewEntry } from '../../../machines/thread.js';
import { createMask, type Mask, maskFields } from '../../define/secrets/taken.js';
import type { Store } from '../store.js';
import { groupByRun } from './messages.js';

export class ThreadSecrets {
  /** The known secrets. It is replaced by a new list each time that it grows. */
  values: readonly string[] = [];
  readonly #store: Pick<Store, 'readThread'>;
  readonly #thread: string;
  #mask: Mask | undefined;
  /** The position after the last entry that was read, once there has been a read. */
  #next: number | undefined;

  constructor(store: Pick<Store, 'readThread'>, thread: string) {
    this.#store = store;
    this.#thread = thread;
  }

  get hasRead(): boolean {
    return this.#next !== undefined;
  }

  async read(): Promise<void> {
    const entries = await this.#store.readThread(this.#thread, { kind: 'secrets', from: this.#next });
    this.#add(entries.flatMap((entry) => (entry.kind === 'secrets' ? entry.values : [])));
    this.#next = (entries.at(-1)?.position ?? (this.#next ?? 0) - 1) + 1;
  }

  /**
   * Masks every known secret in a run's entries. If any of `taken` have to be stored, it appends a `secrets` entry for
   * them.
   */
  mask(entries: readonly NewEntry[], taken: readonly string[], runId: string): NewEntry[] {
    const added = this.#add(taken);
    // A message or a reply stores its secrets even if they are known, since the run that first had them may be erased.
    const values = entries.some(({ kind }) => kind === 'message' || kind === 'wait.end') ? taken : added;
    const mask = this.#mask;
    const masked = mask ? entries.map((entry) => maskFields(entry, mask)) : [...entries];
    return values.length > 0 ? [...masked, { kind: 'secrets', values, runId, at: Date.now() }] : masked;
  }

  /** Makes a `secrets` entry for each run whose entries have any of these values that aren't known yet. */
  async fileUnderTheirRuns(found: readonly string[]): Promise<NewEntry[]> {
    const masks = found.flatMap((value) => (this.values.includes(value) ? [] : { value, mask: createMask([value]) }));
    if (masks.length === 0) return [];
    // A summary only repeats what other runs brought, and is erased with any of them.
    const entries = (await this.#store.readThread(this.#thread, {})).filter(({ kind }) => kind !== 'summary');
    return [...groupByRun(entries)].flatMap(([runId, own]) => {
      const values = masks.flatMap(({ value, mask }) => (mask && maskFields(own, mask) !== own ? value : []));
      return values.length > 0 ? { kind: 'secrets', values, runId, at: Date.now() } : [];
    });
  }

  #add(values: readonly string[]): string[] {
    if (values.length === 0) return [];
    const known = new Set(this.values);
    const added = [...new Set(values)].filter((value) => !known.has(value));
    if (added.length === 0) return [];
    this.values = [...this.values, ...added];
    this.#mask = createMask(this.values);
    return added;
  }
}
