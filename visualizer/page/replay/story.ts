// The events that a person would read, and the text of each stream as it stood at any frame.

import type { RunEvent } from '../../../src/define/events.js';
import { emptyStream, foldStream, type StreamState } from '../../../src/define/text-stream.js';

/** `index` is that of the frame by which it had happened. */
export type Entry = { readonly index: number; readonly event: RunEvent };

const UNTOLD: readonly RunEvent['type'][] = [
  'state',
  'prompt',
  'request',
  'usage',
  'model.call',
  'timeline',
  'flow.outline',
  'child.start',
  'run.end',
  'stream.delta',
  'stream.end',
  'stream.discard',
];

export function isTold(event: RunEvent): boolean {
  if (event.type === 'op') return event.feedback !== undefined || event.error !== undefined;
  return !UNTOLD.includes(event.type);
}

export class Story {
  readonly entries: Entry[] = [];
  /** Artifacts and references. */
  readonly files: Entry[] = [];
  readonly #streams = new Map<string, Entry[]>();

  /** `isJoin` is set if the frame was reached from `join`, whose op is told even when it is bare. */
  add(event: RunEvent, index: number, isJoin: boolean): void {
    const entry = { index, event };
    if (isTold(event) || (isJoin && event.type === 'op')) this.entries.push(entry);
    if (event.type === 'artifact' || event.type === 'reference') this.files.push(entry);
    if (event.type === 'stream.start') this.#streams.set(event.streamId, []);
    else if ('nodeId' in event) this.#streams.get(event.streamId)?.push(entry);
  }

  streamAt(streamId: string, cursor: number, pending: readonly RunEvent[]): StreamState {
    const past = (this.#streams.get(streamId) ?? []).filter(({ index }) => index <= cursor).map(({ event }) => event);
    return [...past, ...pending].reduce(
      (stream, event) => ('nodeId' in event && event.streamId === streamId ? foldStream(stream, event) : stream),
      emptyStream,
    );
  }
}
