import type { Attachment } from 'loopchart';

type Chunks = AsyncGenerator<Uint8Array, void>;

const CHUNK_BYTES = 65_536;
const MAX_BUSY_MS = 50;

/** The source's content in small chunks, unzipped if it is gzip. A cancel ends the read with the signal's reason. */
export async function* readBytes(source: Attachment, signal?: AbortSignal): Chunks {
  const stored = chunksOf(source.open(), signal);
  try {
    const head = await peek(stored, 2);
    if (head[0] === 0x1f && head[1] === 0x8b) {
      yield* gunzip(source.name, head, stored, signal);
    } else {
      yield head;
      yield* stored;
    }
  } finally {
    void stored.return();
  }
}

/** Takes whole chunks until it has `length` bytes, or there are no more. */
export async function peek(chunks: Chunks, length: number): Promise<Uint8Array> {
  let head = new Uint8Array();
  while (head.length < length) {
    const { done, value } = await chunks.next();
    if (done) break;
    const longer = new Uint8Array(head.length + value.length);
    longer.set(head);
    longer.set(value, head.length);
    head = longer;
  }
  return head;
}

async function* gunzip(name: string, head: Uint8Array, rest: Chunks, signal: AbortSignal | undefined): Chunks {
  const { readable, writable } = new DecompressionStream('gzip');
  const writer = writable.getWriter();
  let readFailure: unknown;
  // Not `pipeTo`: Node's DecompressionStream would accept a gigabyte before it pushed back.
  const feed = async (): Promise<void> => {
    await writer.write(head.slice());
    for (;;) {
      const { done, value } = await rest.next().catch(async (error: unknown) => {
        readFailure = error;
        await writer.abort(error);
        throw error;
      });
      if (done) return writer.close();
      await writer.write(value.slice());
    }
  };
  // Whatever stops the feed also fails the read below.
  feed().catch(() => {});
  try {
    yield* chunksOf(readable, signal);
  } catch (cause) {
    signal?.throwIfAborted();
    throw readFailure ?? new Error(`${name} is a damaged or incomplete gzip file.`, { cause });
  }
}

async function* chunksOf(stream: ReadableStream<Uint8Array>, signal: AbortSignal | undefined): Chunks {
  const reader = stream.getReader();
  const close = (): void => void reader.cancel().catch(() => {});
  signal?.addEventListener('abort', close);
  try {
    signal?.throwIfAborted();
    let busySince = Date.now();
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      for (let start = 0; start < next.value.length; start += CHUNK_BYTES) {
        yield next.value.subarray(start, start + CHUNK_BYTES);
        // A source in memory never waits, so nothing else would get to run, not even a cancel.
        if (Date.now() - busySince > MAX_BUSY_MS) {
          await new Promise((resolve) => setTimeout(resolve));
          busySince = Date.now();
        }
        signal?.throwIfAborted();
      }
    }
    signal?.throwIfAborted();
  } finally {
    signal?.removeEventListener('abort', close);
    close();
  }
}
