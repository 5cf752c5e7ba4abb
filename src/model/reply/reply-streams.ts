import type { Target } from '../../define/action.js';
import type { Emit, StreamRef } from '../../define/events.js';
import { openStream, streamWhole, type TextStream } from '../../define/text-stream.js';

/** What a stream shows. Whoever collects the text has it; the stream keeps no copy. */
export type Source = { readonly text: string };

export type Streamed = { readonly target: Target; readonly text: string };

/** The streams of one reply, each known by its source. */
export class ReplyStreams {
  readonly #emit: Emit;
  readonly #streams = new Map<Source, TextStream>();

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  /** Opens it on first use. */
  of(source: Source, target: Target): TextStream {
    let stream = this.#streams.get(source);
    if (!stream) {
      stream = openStream(this.#emit, target);
      this.#streams.set(source, stream);
    }
    return stream;
  }

  discard(except?: Source): void {
    for (const [source, stream] of this.#streams) {
      if (source === except) continue;
      stream.discard();
      this.#streams.delete(source);
    }
  }

  /** Makes what was streamed equal what the reply turned out to hold. */
  settle(wanted: readonly Streamed[]): StreamRef[] {
    const kept = wanted.filter(({ text }) => text).map((entry) => ({ ...entry, stream: this.#end(entry) }));
    this.discard();
    return kept.map(({ target, text, stream = streamWhole(this.#emit, target, text) }) => ({
      streamId: stream.streamId,
      nodeId: stream.nodeId,
    }));
  }

  #end({ target, text }: Streamed): TextStream | undefined {
    for (const [source, stream] of this.#streams) {
      if (stream.nodeId !== target.nodeId || source.text !== text) continue;
      this.#streams.delete(source);
      stream.end();
      return stream;
    }
    return undefined;
  }
}
