// How the steps of a commit are written in a database: one byte that says whether the commit begins a series, a
// checksum, and then the abridged steps as deflated JSON.
import { crc32, deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Step } from '../../store/store.js';
import { Abridger } from './abridger.js';
import { DICTIONARY } from './dictionary.js';
import { unpackEarlier } from './earlier-formats.js';

/** The first byte of a commit. zlib's format, which earlier releases wrote, never begins with either. */
const BEGINS = 1;
export const CONTINUES = 2;
const HEAD_BYTES = 5;
/** How much of the earlier commits a series compresses against. It is part of the stored format: never change it. */
const RECENT_BYTES = 10_000;

/**
 * Packs a series of commits, each against those before it, since a turn repeats much of the last one. A reader has to
 * unpack the same series from its start. A commit that is packed by a new object stands alone.
 */
export class CommitSeries {
  #abridger = new Abridger();
  /** The JSON of the latest commits. */
  #recent: Buffer | undefined;

  pack(steps: readonly Step[]): Buffer {
    const json = Buffer.from(JSON.stringify(steps.map((step) => this.#abridger.abridge(step))));
    // Setting up zlib's default tables would cost more than packing a commit.
    const windowBits = this.#recent ? 14 : 13;
    const body = deflateRawSync(json, { dictionary: this.#dictionary, windowBits, memLevel: 5, chunkSize: 1024 });
    const packed = Buffer.allocUnsafe(HEAD_BYTES + body.length);
    packed[0] = this.#recent ? CONTINUES : BEGINS;
    packed.writeUInt32BE(crc32(json), 1);
    packed.set(body, HEAD_BYTES);
    this.#remember(json);
    return packed;
  }

  /** Throws if the bytes are damaged, or continue a series other than the one that was unpacked last. */
  unpack(bytes: Uint8Array): Step[] {
    // A row of format 1, and one of format 2 in SQLite, has a single step.
    if (bytes[0] !== BEGINS && bytes[0] !== CONTINUES) return [unpackEarlier<Step | Step[]>(bytes)].flat();
    if (bytes[0] === BEGINS) [this.#abridger, this.#recent] = [new Abridger(), undefined];
    const json = inflateRawSync(bytes.subarray(HEAD_BYTES), { dictionary: this.#dictionary, chunkSize: 4096 });
    if (crc32(json) !== Buffer.from(bytes.subarray(0, HEAD_BYTES)).readUInt32BE(1))
      throw new Error('Its checksum is wrong.');
    this.#remember(json);
    return JSON.parse(json.toString()).map((step: never) => this.#abridger.restore(step));
  }

  get #dictionary(): Buffer {
    return this.#recent ? Buffer.concat([DICTIONARY, this.#recent.subarray(-RECENT_BYTES)]) : DICTIONARY;
  }

  #remember(json: Buffer): void {
    this.#recent = this.#recent
      ? Buffer.concat([this.#recent, json.subarray(-RECENT_BYTES)]).subarray(-RECENT_BYTES)
      : json;
  }
}

/** Adds a commit's steps to those read so far, from the index `from` on. Returns false if steps before it are missing. */
export function addCommit(found: Step[], from: number, last: number, committed: readonly Step[]): boolean {
  // The first commit may begin before `from`.
  const wanted = last + 1 - from - found.length;
  if (wanted > committed.length) return false;
  found.push(...committed.slice(-wanted));
  return true;
}
