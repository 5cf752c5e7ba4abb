import type { Target } from '../../define/action.js';
import type { Emit, StreamRef } from '../../define/events.js';
import { openStream, streamWhole, type TextStream } from '../../define/text-stream.js';

export type Streamed = { readonly slot: string; readonly target: Target; readonly text: string };

/** The streams of one reply, each known by its slot. */
export class ReplyStreams {
  readonly #emit: Emit;
  readonly #streams = new Map<string, TextStream>();

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  write(slot: string, target: Target | undefined, text: string): void {
    if (!target || !text) return;
    let stream = this.#streams.get(slot);
    if (!stream) {
      stream = openStream(this.#emit, target);
      this.#streams.set(slot, stream);
    }
    stream.write(text);
  }

  discard(except?: string): void {
    for (const [slot, stream] of this.#streams) {
      if (slot === except) continue;
      stream.discard();
      this.#streams.delete(slot);
    }
  }

  /** Makes what was streamed equal what the reply turned out to hold. */
  settle(wanted: readonly Streamed[]): StreamRef[] {
    const kept = wanted
      .filter(({ text }) => text)
      .map((entry) => {
        const stream = this.#streams.get(entry.slot);
        if (stream?.text !== entry.text || stream.nodeId !== entry.target.nodeId) return { entry };
        this.#streams.delete(entry.slot);
        stream.end();
        return { entry, stream };
      });
    this.discard();
    return kept.map(({ entry, stream }) => {
      const { streamId, nodeId } = stream ?? streamWhole(this.#emit, entry.target, entry.text);
      return { streamId, nodeId };
    });
  }
}
