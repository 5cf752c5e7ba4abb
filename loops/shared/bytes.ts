import type { Attachment } from 'loopchart';
import { Inflate } from 'pako';

type Chunks = AsyncGenerator<Uint8Array, void>;

const CHUNK_BYTES = 65_536;
/** Gzip can make a thousand bytes of one, so this much is unzipped at a time. */
const ZIPPED_BYTES = 4_096;
const MAX_BUSY_MS = 50;

/** The source's content in small chunks, unzipped if it is gzip. A cancel ends the read with the signal's reason. */
export async function* readBytes(source: Attachment, signal?: AbortSignal): Chunks {
  const stored = paced(chunksOf(source.open(), signal), signal);
  try {
    const head = await peek(stored, 2);
    const whole = joined(head, stored);
    yield* head[0] === 0x1f && head[1] === 0x8b ? paced(gunzip(source.name, whole), signal) : whole;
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

async function* joined(head: Uint8Array, rest: Chunks): Chunks {
  yield head;
  yield* rest;
}

/** Not `DecompressionStream`: in a browser it stops at the first of several members, such as `cat a.gz b.gz` makes. */
async function* gunzip(name: string, zipped: Chunks): Chunks {
  const damaged = (): Error => new Error(`${name} is a damaged or incomplete gzip file.`);
  let inflate = new Inflate();
  for await (const chunk of zipped) {
    for (let start = 0; start < chunk.length; start += ZIPPED_BYTES) {
      const part = chunk.subarray(start, start + ZIPPED_BYTES);
      // Zeros may pad the end.
      if (inflate.ended && part.every((byte) => byte === 0)) continue;
      if (inflate.ended) inflate = new Inflate();
      const unzipped: Uint8Array[] = [];
      inflate.onData = (bytes) => void unzipped.push(bytes);
      if (!inflate.push(part)) throw damaged();
      yield* unzipped;
    }
  }
  if (!inflate.ended) throw damaged();
}

async function* paced(chunks: Chunks, signal: AbortSignal | undefined): Chunks {
  let busySince = Date.now();
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length; start += CHUNK_BYTES) {
      yield chunk.subarray(start, start + CHUNK_BYTES);
      // A source in memory never waits, so nothing else would get to run, not even a cancel.
      if (Date.now() - busySince > MAX_BUSY_MS) {
        await new Promise((resolve) => setTimeout(resolve));
        busySince = Date.now();
      }
      signal?.throwIfAborted();
    }
  }
}

async function* chunksOf(stream: ReadableStream<Uint8Array>, signal: AbortSignal | undefined): Chunks {
  const reader = stream.getReader();
  const close = (): void => void reader.cancel().catch(() => {});
  signal?.addEventListener('abort', close);
  try {
    signal?.throwIfAborted();
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
    signal?.throwIfAborted();
  } finally {
    signal?.removeEventListener('abort', close);
    close();
  }
}
