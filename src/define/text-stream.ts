import type { StreamDestination } from './action.js';
import type { Emit, EventBody, StreamRef } from './events.js';

export interface TextStream extends StreamRef {
  write(text: string): void;
  end(): void;
  /** Ends the stream, and tells its readers to remove its text. */
  discard(staysInMessage?: true): void;
}

export function openStream(emit: Emit, { nodeId, contentType, isReasoning }: StreamDestination): TextStream {
  // The id is random, because the same step may stream again in another process.
  const streamId = Math.random().toString(36).slice(2, 12);
  let open = true;
  const stream = {
    streamId,
    nodeId,
    write(text: string): void {
      if (text) emit({ type: 'stream.delta', streamId, nodeId, text });
    },
    end(): void {
      if (open) emit({ type: 'stream.end', streamId, nodeId });
      open = false;
    },
    discard(staysInMessage?: true): void {
      stream.end();
      emit({ type: 'stream.discard', streamId, nodeId, ...(staysInMessage && { staysInMessage }) });
    },
  };
  emit({ type: 'stream.start', streamId, nodeId, contentType, ...(isReasoning && { isReasoning }) });
  return stream;
}

export function streamWhole(emit: Emit, target: StreamDestination, text: string): TextStream {
  const stream = openStream(emit, target);
  stream.write(text);
  stream.end();
  return stream;
}

export type StreamEvent = Extract<EventBody, StreamRef>;

/** The text and status of a stream, after its events so far. */
export type StreamState = { readonly text: string; readonly done: boolean; readonly discarded?: true };

export const emptyStream: StreamState = { text: '', done: false };

export function foldStream<State extends StreamState>(stream: State, event: StreamEvent): State {
  if (event.type === 'stream.delta') return { ...stream, text: stream.text + event.text };
  if (event.type === 'stream.end') return { ...stream, done: true };
  return event.type === 'stream.discard' ? { ...stream, done: true, discarded: true } : stream;
}

/**
 * Appends an event to a list. A delta is merged with the last delta of its stream, if only other deltas lie between
 * them.
 */
export function pushJoined<Event extends EventBody>(events: Event[], event: Event): Event[] {
  for (let index = events.length - 1; event.type === 'stream.delta'; index--) {
    const earlier = events[index];
    if (earlier?.type !== 'stream.delta') break;
    if (earlier.streamId !== event.streamId) continue;
    // Events stay in the order of their `seq`, and the last has the highest.
    events.splice(index, 1);
    events.push({ ...event, text: earlier.text + event.text });
    return events;
  }
  events.push(event);
  return events;
}
