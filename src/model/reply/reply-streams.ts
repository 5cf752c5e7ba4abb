import type { StreamDestination } from '../../define/action.js';
import type { Emit, StreamRef } from '../../define/events.js';
import { openStream, streamWhole, type TextStream } from '../../define/text-stream.js';
import { MarkerFilter, withoutMarkers } from './stray-markers.js';

/** The object that collects a stream's text. The stream itself keeps no copy. */
export type Source = { readonly text: string };

export type Streamed = { readonly target: StreamDestination; readonly text: string };

type Open = { readonly stream: TextStream; readonly filter: MarkerFilter };

/** The streams of one reply, each known by its source. None of them shows a marker of the prompt. */
export class ReplyStreams {
  readonly #emit: Emit;
  readonly #nonce: string;
  readonly #streams = new Map<Source, Open>();

  constructor(emit: Emit, nonce: string) {
    this.#emit = emit;
    this.#nonce = nonce;
  }

  /** Opens the source's stream on first use. */
  write(source: Source, target: StreamDestination, text: string): void {
    let open = this.#streams.get(source);
    if (!open) {
      open = { stream: openStream(this.#emit, target), filter: new MarkerFilter(this.#nonce) };
      this.#streams.set(source, open);
    }
    open.stream.write(open.filter.push(text));
  }

  discard(except?: Source, staysInMessage?: true): void {
    for (const [source, { stream }] of this.#streams) {
      if (source === except) continue;
      stream.discard(staysInMessage);
      this.#streams.delete(source);
    }
  }

  /**
   * Makes the streams match the parsed reply. It ends those whose text is right, discards the rest, and streams any
   * text that is missing.
   */
  settle(wanted: readonly Streamed[]): StreamRef[] {
    const kept = wanted.filter(({ text }) => text).map((entry) => ({ ...entry, stream: this.#end(entry) }));
    this.discard();
    return kept.map(({ target, text, stream = streamWhole(this.#emit, target, text) }) => ({
      streamId: stream.streamId,
      nodeId: stream.nodeId,
    }));
  }

  #end({ target, text }: Streamed): TextStream | undefined {
    for (const [source, { stream, filter }] of this.#streams) {
      if (stream.nodeId !== target.nodeId || withoutMarkers(source.text, this.#nonce) !== text) continue;
      this.#streams.delete(source);
      stream.write(filter.push('', true));
      stream.end();
      return stream;
    }
    return undefined;
  }
}
