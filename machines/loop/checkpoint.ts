import { type StateValue, transition } from 'xstate';
import { chartFor } from './chart.js';
import type { LoopContext } from './context.js';
import type { LoopEvent, Phase } from './events.js';

/** All that it takes to go on with one run: the state that it has entered, and its context. */
export type Checkpoint = {
  readonly phase: Phase;
  readonly context: LoopContext;
  /** The type of the chart's event that led here. */
  readonly cause: string;
};

/** Where the chart goes on this event. Nothing is started. */
export function checkpointAfter({ phase, context }: Omit<Checkpoint, 'cause'>, event: LoopEvent): Checkpoint {
  const chart = chartFor(context.run.guards);
  const value: StateValue = Object.hasOwn(chart.states, phase)
    ? phase
    : { [context.closing ? 'closing' : 'guards']: phase };
  const [snapshot] = transition(chart, chart.resolveState({ value: value as never, context }), event);
  const [next] = typeof snapshot.value === 'string' ? [snapshot.value] : Object.values(snapshot.value);
  return { phase: next as Phase, cause: event.type, context: snapshot.context };
}
