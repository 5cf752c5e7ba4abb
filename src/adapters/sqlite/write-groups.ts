// A commit costs more than what it writes, above all when it syncs the disk. So the runs of a busy process share one.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isLocked, type Writer } from './writer.js';

/** `work` may be called again after a rollback. `confirm` is called once, right after the commit. */
export interface GroupedWrite {
  readonly synced: boolean;
  work(): void;
  confirm(): void;
}

type Waiting = GroupedWrite & { resolve(): void; reject(thrown: unknown): void };

export class WriteGroups {
  readonly #writer: Writer;
  readonly #waiting: Waiting[] = [];

  constructor(writer: Writer) {
    this.#writer = writer;
  }

  get isGathering(): boolean {
    return this.#waiting.length > 0;
  }

  /** Commits this write with the others that come in this turn of the event loop, in their order. */
  add(write: GroupedWrite): Promise<void> {
    if (!this.isGathering) void nextTurn().then(() => this.flush());
    return new Promise((resolve, reject) => this.#waiting.push({ ...write, resolve, reject }));
  }

  flush(): void {
    if (this.isGathering) void this.#commit(this.#waiting.splice(0));
  }

  async #commit(group: readonly Waiting[]): Promise<void> {
    const each = (act: (write: Waiting) => void) => (): void => group.forEach(act);
    try {
      await this.#writer.write(
        each((write) => write.work()),
        group.some(({ synced }) => synced),
        each((write) => write.confirm()),
      );
      for (const { resolve } of group) resolve();
    } catch (thrown) {
      // One write that is refused must not fail the others, so each is tried alone.
      for (const write of group)
        if (group.length > 1 && !isLocked(thrown)) void this.#commit([write]);
        else write.reject(thrown);
    }
  }
}
