import { loopLogic, type Model } from 'loopchart';
import { type AnyStateMachine, assign, sendTo, setup } from 'xstate';
import { checkout, dispatch, type Warehouse } from './loops.js';

type Order = { readonly item: string; readonly waitId?: string; readonly messages: readonly string[] };

/** An app's own machine, two of whose states are loops. */
export function orderMachine(model: Model, warehouse: Warehouse): AnyStateMachine {
  const keep = (order: Order, answer = ''): Partial<Order> => ({
    waitId: undefined,
    messages: [...order.messages, answer],
  });
  return setup({
    types: {} as { context: Order; input: string; events: { type: 'approve' } },
    actors: {
      checkout: loopLogic(checkout, { model }, () => ({ deps: warehouse })),
      dispatch: loopLogic(dispatch, { model }, () => ({ deps: warehouse })),
    },
  }).createMachine({
    id: 'order',
    context: ({ input }) => ({ item: input, messages: [] }),
    initial: 'checkout',
    states: {
      checkout: {
        invoke: {
          id: 'checkout',
          src: 'checkout',
          input: ({ context }) => `I'd like a ${context.item}.`,
          onSnapshot: { actions: assign({ waitId: ({ event }) => event.snapshot.context.waits[0]?.waitId }) },
          onDone: [
            { guard: ({ event }) => event.output.status !== 'completed', target: 'abandoned' },
            { target: 'dispatch', actions: assign(({ context, event }) => keep(context, event.output.answer)) },
          ],
        },
        on: {
          approve: {
            actions: sendTo('checkout', ({ context }) => ({
              type: 'respond',
              waitId: context.waitId,
              response: { approved: true },
            })),
          },
        },
      },
      dispatch: {
        invoke: {
          src: 'dispatch',
          input: ({ context }) => `Ship the ${context.item}.`,
          onDone: [
            { guard: ({ event }) => event.output.status !== 'completed', target: 'abandoned' },
            { target: 'shipped', actions: assign(({ context, event }) => keep(context, event.output.answer)) },
          ],
        },
      },
      shipped: { type: 'final' },
      abandoned: { type: 'final' },
    },
  });
}
