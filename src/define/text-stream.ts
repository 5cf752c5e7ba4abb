import type { Emit, StreamRef } from './events.js';

export interface TextStream extends StreamRef {
  /** All that has been written. */
  readonly text: string;
  write(text: string): void;
  end(): void;
  /** Ends it, and takes it back. */
  discard(): void;
}

export function openStream(emit: Emit, { nodeId, contentType }: { nodeId: string; contentType?: string }): TextStream {
  // Random, since the same step may stream again in another process.
  const streamId = Math.random().toString(36).slice(2, 12);
  let open = true;
  const stream = {
    streamId,
    nodeId,
    text: '',
    write(text: string): void {
      if (!text) return;
      stream.text += text;
      emit({ type: 'stream.delta', streamId, nodeId, text });
    },
    end(): void {
      if (open) emit({ type: 'stream.end', streamId, nodeId });
      open = false;
    },
    discard(): void {
      stream.end();
      emit({ type: 'stream.discard', streamId, nodeId });
    },
  };
  emit({ type: 'stream.start', streamId, nodeId, contentType });
  return stream;
}

export function streamWhole(emit: Emit, target: { nodeId: string; contentType?: string }, text: string): TextStream {
  const stream = openStream(emit, target);
  stream.write(text);
  stream.end();
  return stream;
}
