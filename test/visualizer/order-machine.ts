import { createMachine } from 'xstate';

/** An app's machine, with every kind of state and of transition. `review` invokes `reviewer`. */
export const orderMachine = (reviewer = createMachine({})) =>
  createMachine({
    id: 'order',
    initial: 'cart',
    on: { CANCEL: '.cancelled' },
    states: {
      cart: { on: { ADD: { target: 'cart', reenter: true }, SUBMIT: 'processing' } },
      processing: {
        type: 'parallel',
        on: { HOLD: 'held', RESET: ['.payment.charging', '.fraud.review'] },
        onDone: 'shipped',
        states: {
          payment: {
            initial: 'charging',
            states: {
              charging: { on: { PAID: 'paid', RESTART: '#order.processing' }, after: { 60000: 'late' } },
              late: { on: { RETRY: 'charging' } },
              paid: { type: 'final' },
              before: { type: 'history' },
            },
          },
          fraud: {
            initial: 'review',
            states: {
              review: { invoke: { src: reviewer, input: 'Check order 7.', onDone: 'clear' } },
              clear: { type: 'final' },
            },
          },
        },
      },
      held: { on: { RELEASE: 'processing.payment.before' } },
      shipped: { type: 'final' },
      cancelled: { type: 'final' },
    },
  });
