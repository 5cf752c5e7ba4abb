// A stored run's events, as they were when it emitted them.
import type { JsonObject } from '../../../machines/json.js';
import { type LoopContext, resultOf } from '../../../machines/loop/context.js';
import { ANSWER_NODE, type EventBody, type RunEvent } from '../../define/events.js';
import { patch } from '../../store/delta.js';
import type { Step } from '../../store/store.js';
import { type Placed, Placer } from './cursor.js';

/** The root's `run.start` has the vars that it started, or went on, with. */
export type FollowedEvent = RunEvent & { readonly vars?: JsonObject };

export class StoredEvents {
  readonly #id: string;
  readonly #placer = new Placer();
  #root: LoopContext | undefined;
  /** The next step's index. */
  index = 0;
  /** The next event's `seq`. */
  next = 0;
  hasEnding = false;

  constructor(id: string) {
    this.#id = id;
  }

  get root(): LoopContext | undefined {
    return this.#root;
  }

  get epoch(): number {
    return this.#placer.epoch;
  }

  /** To be given every step, in order. */
  of({ runId, delta, events }: Step): Placed<FollowedEvent>[] {
    const before = this.#root?.vars;
    if (runId === this.#id) this.#root = patch(this.#root, delta) as LoopContext;
    this.index++;
    const { vars } = this.#root as LoopContext;
    return events.map((event) => {
      this.next = event.seq + 1;
      if (event.depth > 0) return this.#placer.place(event);
      this.hasEnding ||= event.type === 'run.end';
      if (event.type === 'run.start') return this.#placer.place({ ...event, vars: before ?? vars });
      if (event.type !== 'op') return this.#placer.place(event);
      // A step keeps an op's patch in its delta alone.
      const changed = Object.entries(vars).filter(([name, value]) => value !== before?.[name]);
      return this.#placer.place(changed.length > 0 ? { ...event, vars: Object.fromEntries(changed) } : event);
    });
  }

  /** For a run whose owner stored that it had ended, and no more. Every process makes the same events. */
  ending(at: number): Placed<FollowedEvent>[] {
    const root = this.#root as LoopContext;
    const result = resultOf(root);
    const stream = { streamId: 'ending', nodeId: ANSWER_NODE };
    const answer: EventBody[] = [
      { type: 'stream.start', ...stream, contentType: 'text/markdown' },
      { type: 'stream.delta', ...stream, text: result.answer ?? '' },
      { type: 'stream.end', ...stream },
    ];
    const bodies: (EventBody & { vars?: JsonObject })[] = [
      { type: 'run.start', input: root.run.input, resumed: true, vars: root.vars },
      { type: 'state', state: result.status, cause: 'run.restored' },
      ...(result.answer ? answer : []),
      { type: 'result', ...result },
      { type: 'run.end', status: result.status, reason: result.reason },
    ];
    const envelope = { at, runId: this.#id, loop: root.run.loop, iteration: root.iteration, depth: 0 };
    return bodies.map((body) => this.#placer.place({ ...body, ...envelope, seq: this.next++ }));
  }
}
