// What the model may do, and when: sign in, look up, confirm, and refund each order once.
import { assign, setup } from 'xstate';

type Desk = {
  /** The order that the customer has been asked about. */
  asked: string;
  /** The orders for which they have said yes. */
  confirmed: string[];
  /** The orders whose refund has been paid or declined. */
  settled: string[];
};

type DeskEvent =
  | { type: 'signedIn' }
  | { type: 'declined'; params: { orderId: string } }
  | { type: 'action.list_orders' }
  | { type: 'action.confirm_refund' | 'action.refund'; params: { orderId: string } }
  | { type: 'user.message'; text: string };

export const YES = /^\s*yes(,? please)?[.!\s]*$/i;

export const desk = setup({ types: {} as { context: Desk; events: DeskEvent } }).createMachine({
  id: 'desk',
  context: { asked: '', confirmed: [], settled: [] },
  initial: 'guest',
  states: {
    guest: {
      description: 'The customer has to sign in on the page before you can see their orders.',
      on: { signedIn: 'signedIn' },
    },
    signedIn: {
      description: 'Look their orders up before you speak of them.',
      on: { 'action.list_orders': 'serving' },
    },
    serving: {
      description: 'To refund an order, first have the customer confirm it. An order is paid or declined only once.',
      initial: 'listening',
      states: {
        listening: {},
        // Only the customer's own words lead out of here, so the model can't say yes for them.
        confirming: {
          on: {
            'user.message': [
              {
                guard: ({ event }) => YES.test(event.text),
                actions: assign({ confirmed: ({ context }) => [...context.confirmed, context.asked] }),
                target: 'listening',
              },
              { target: 'listening' },
            ],
          },
        },
      },
      // These hold in both states, so a refund that waits for the staff is paid whatever has been said since.
      on: {
        'action.list_orders': { actions: assign({}) },
        'action.confirm_refund': {
          guard: ({ context, event }) => !context.settled.includes(event.params.orderId),
          actions: assign({ asked: ({ event }) => event.params.orderId }),
          target: '.confirming',
        },
        'action.refund': {
          guard: ({ context, event: { params } }) =>
            context.confirmed.includes(params.orderId) && !context.settled.includes(params.orderId),
          actions: assign({ settled: ({ context, event }) => [...context.settled, event.params.orderId] }),
        },
        declined: { actions: assign({ settled: ({ context, event }) => [...context.settled, event.params.orderId] }) },
      },
    },
  },
});
