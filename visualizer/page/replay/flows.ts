// What each loop's flow did in a tree of runs. All the runs of one loop share that loop's flow.
import type { FlowMove, FlowState } from '../../../machines/flow.js';
import type { RunEvent, RunEventOf } from '../../../src/define/events.js';
import type { FlowOutline } from '../../../src/define/flow/outline.js';

/** `index` is that of the frame by which it had happened. */
type Placed<Item> = Item & { readonly index: number };

export type Refusal = Placed<RunEventOf<'flow.refused'>>;

export type FlowHistory = {
  readonly loop: string;
  /** It comes with the flow's first stage, so a run that has only just begun has none. */
  outline?: FlowOutline;
  readonly states: Placed<FlowState>[];
  readonly moves: Placed<FlowMove>[];
  readonly refusals: Refusal[];
};

export class Flows {
  readonly #byLoop = new Map<string, FlowHistory>();

  /** The flows that can be drawn, in the order in which they were first used. */
  get outlined(): FlowHistory[] {
    return [...this.#byLoop.values()].filter(({ outline }) => outline);
  }

  addState(loop: string, { value, context }: FlowState, index: number): void {
    this.#find(loop).states.push({ value, context, index });
  }

  addEvent(event: RunEvent, index: number): void {
    if (event.type === 'flow.outline') this.#find(event.loop).outline = event.states;
    else if (event.type === 'flow') this.#find(event.loop).moves.push({ ...event, index });
    else if (event.type === 'flow.refused') this.#find(event.loop).refusals.push({ ...event, index });
  }

  #find(loop: string): FlowHistory {
    const flow = this.#byLoop.get(loop) ?? { loop, states: [], moves: [], refusals: [] };
    this.#byLoop.set(loop, flow);
    return flow;
  }
}

/** A refused reply is also retried, with the same reason, which needn't be told twice. */
export function repeatsRefusal(event: RunEvent, earlier: RunEvent | undefined): boolean {
  return event.type === 'retry' && earlier?.type === 'flow.refused' && earlier.reason === event.reason;
}
