import type { Attachment } from 'loopchart';
import { logLines } from '../log.js';
import type { Entry } from './entry.js';
import { RecordReader } from './records.js';
import type { Calendar } from './time.js';

/** One file's entries, a batch at a time. */
class Cursor {
  readonly reader: RecordReader;
  /** What ended the read early. */
  error: unknown;
  batch: Entry[] = [];
  at = 0;
  readonly #lines: ReturnType<typeof logLines>;
  #isOver = false;

  constructor(log: Attachment, reader: RecordReader, signal: AbortSignal | undefined) {
    this.reader = reader;
    this.#lines = logLines(log, signal);
  }

  /** The time of the next entry. One with no time goes first. */
  get seconds(): number {
    return this.batch[this.at]?.time?.seconds ?? -Infinity;
  }

  /** False when no entry is left. */
  async fill(): Promise<boolean> {
    while (this.at === this.batch.length && !this.#isOver) {
      const next = await this.#lines.next().catch((error: unknown) => {
        this.error = error;
      });
      this.#isOver = !next || next.done === true;
      [this.batch, this.at] = [next && !next.done ? this.reader.read(next.value) : this.reader.end(), 0];
    }
    return this.at < this.batch.length;
  }

  async close(): Promise<void> {
    await this.#lines.return(undefined);
  }
}

export type FileRead = { readonly lines: number; readonly characters: number; readonly error: unknown };

/** Gives `see` the entries of all files, merged by time. It stops early if the calendar is revised. */
export async function readTimeline(
  logs: readonly Attachment[],
  see: (entry: Entry) => void,
  { calendar, signal }: { readonly calendar: Calendar; readonly signal?: AbortSignal },
): Promise<FileRead[]> {
  const cursors = logs.map((log, file) => new Cursor(log, new RecordReader(file, calendar), signal));
  try {
    const open: Cursor[] = [];
    for (const cursor of cursors) if (await cursor.fill()) open.push(cursor);
    while (open.length > 0 && !calendar.isRevised) {
      const [cursor, second] = open.sort((a, b) => a.seconds - b.seconds || 0) as [Cursor, Cursor?];
      const until = second?.seconds ?? Infinity;
      do see(cursor.batch[cursor.at++] as Entry);
      while (cursor.at < cursor.batch.length && cursor.seconds <= until);
      if (cursor.at === cursor.batch.length && !(await cursor.fill())) open.shift();
    }
    signal?.throwIfAborted();
    return cursors.map(({ reader: { lines, characters }, error }) => ({ lines, characters, error }));
  } finally {
    await Promise.all(cursors.map((cursor) => cursor.close()));
  }
}
