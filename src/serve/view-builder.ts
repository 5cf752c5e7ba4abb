import { ANSWER_NODE, type Envelope } from '../define/events.js';
import { foldStream } from '../define/text-stream.js';
import type { OpenWait } from '../run/session/waits.js';
import { applyPartChange, type PartsByKey } from '../store/thread/part-changes.js';
import { type FeedEvent, isPartChange, type RemoteEvent } from './protocol.js';
import type { RunView, ViewedStream } from './view.js';

type StreamEvent = Extract<RemoteEvent, { nodeId: string }>;

/** Folds a run's events into its view. A part of the view that didn't change keeps its identity. */
export class ViewBuilder {
  /** The parts of the run's message, in their order. Only a handler's feed has any. The map changes in place. */
  readonly parts: PartsByKey = new Map();
  #view!: RunView;
  /** The streams are kept apart from the view, so that a delta costs the same however many streams there are. */
  #streams!: Map<string, ViewedStream>;
  #streamsChanged = false;

  constructor(view: RunView) {
    this.#reset(view);
  }

  get view(): RunView {
    if (this.#streamsChanged) this.#change({ streams: [...this.#streams.values()] });
    this.#streamsChanged = false;
    return this.#view;
  }

  apply(event: FeedEvent): void {
    if (isPartChange(event)) applyPartChange(this.parts, event);
    else this.#applyEvent(event);
  }

  #applyEvent(event: RemoteEvent): void {
    if (event.type === 'snapshot') {
      this.#reset(event.view);
      this.parts.clear();
      for (const part of event.parts ?? []) applyPartChange(this.parts, part);
    } else if ('nodeId' in event) this.#applyToStream(event);
    else if (event.type === 'status') this.#change({ statusText: event.text });
    else if (event.type === 'wait') this.#change({ waits: [...this.#waitsBut(event.waitId), toOpenWait(event)] });
    else if (event.type === 'wait.end') this.#change({ waits: this.#waitsBut(event.waitId) });
    if (event.depth === 0) this.#applyToRoot(event);
  }

  #applyToRoot(event: RemoteEvent): void {
    if (event.iteration !== this.#view.iteration) this.#change({ iteration: event.iteration });
    if (event.type === 'state') {
      this.#change({ state: event.state });
    } else if (event.type === 'run.start') {
      if (event.vars) this.#change({ vars: event.vars });
      if (event.resumed) this.#dropUnfinished();
    } else if (event.type === 'op' && (event.vars || event.unset)) {
      const vars = { ...this.#view.vars, ...event.vars };
      for (const name of event.unset ?? []) delete vars[name];
      this.#change({ vars });
    } else if (event.type === 'result') {
      const { runId, loop } = event;
      this.#change({ result: { ...dropEnvelope(event), runId, loop }, vars: event.vars, waits: [] });
    }
  }

  #applyToStream(event: StreamEvent): void {
    const { streamId, nodeId, runId, depth } = event;
    const stream = this.#streams.get(streamId) ?? { streamId, nodeId, runId, depth, text: '', done: false };
    this.#streamsChanged = true;
    if (event.type === 'stream.start') this.#streams.set(streamId, { ...stream, contentType: event.contentType });
    else if (event.type === 'stream.discard') this.#streams.delete(streamId);
    else this.#streams.set(streamId, foldStream(stream, event));
  }

  /** Drops what a resumed run will send again: its waits, the streams of the step that was cut off, and its answer. */
  #dropUnfinished(): void {
    const streams = [...this.#streams.values()].filter(({ done, nodeId }) => done && nodeId !== ANSWER_NODE);
    this.#reset({ ...this.#view, streams, waits: [] });
  }

  #waitsBut(waitId: string): OpenWait[] {
    return this.#view.waits.filter((wait) => wait.waitId !== waitId);
  }

  #reset(view: RunView): void {
    this.#view = view;
    this.#streams = new Map(view.streams.map((stream) => [stream.streamId, stream]));
  }

  #change(changes: Partial<RunView>): void {
    this.#view = { ...this.#view, ...changes };
  }
}

function toOpenWait(event: Extract<RemoteEvent, { type: 'wait' }>): OpenWait {
  return { ...dropEnvelope(event), runId: event.runId, loop: event.loop };
}

type Body<Event> = Event extends unknown ? Omit<Event, keyof Envelope | 'type'> : never;

function dropEnvelope<Event extends RemoteEvent>(event: Event): Body<Event> {
  const { type, seq, at, runId, loop, iteration, depth, parentId, ...body } = event;
  return body as Body<Event>;
}
