import { exportRun, parseRun } from 'loopchart';
import { explore } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { desk } from '../../examples/support-chat/flow.js';
import { support } from '../../examples/support-chat/support.js';

/** It pays whatever it is asked to, so that only the loop stands in the way. */
function fakeShop() {
  const payments = new Map();
  const shop = {
    reads: 0,
    paid: () => [...payments.values()],
    orders() {
      shop.reads = 1;
      return [{ id: 'A', item: 'kettle', cents: 1_000, refunded: shop.paid().reduce((sum, cents) => sum + cents, 0) }];
    },
    refund: (key, _, cents) => void payments.set(key, cents),
  };
  return shop;
}

const part = { orderId: 'A', cents: 400 };
const tooMuch = { orderId: 'A', cents: 5_000 };
const base = {
  loop: support,
  calls: {
    confirm_refund: [{ orderId: 'A' }],
    refund: [part, tooMuch],
    directly_answer: [{ answer_payload: 'Done.', output: { topic: 'refund', resolved: true } }],
  },
  deps: () => ({ shop: fakeShop(), isSignedIn: true }),
  messages: ['Yes.'],
  key: ({ deps }) => [deps.shop.paid(), deps.shop.reads],
};
const asGuest = { deps: () => ({ shop: fakeShop(), isSignedIn: false }), never: ({ deps }) => deps.shop.reads > 0 };
const saysNo = { messages: ['No.'], never: ({ deps }) => deps.shop.paid().length > 0 };
const paysWrongly = ({ deps }) => deps.shop.paid().length > 1 || deps.shop.paid()[0] > 1_000;

describe('the support chat, whatever the model does', () => {
  test('pays an order once and no more than it cost, also across a crash', { tags: 'long' }, async () => {
    const report = await explore({ ...base, never: paysWrongly, depth: 8, crashes: true });
    expect(report).toMatchObject({ holds: true, untried: [] });
    expect(report.text).not.toMatch(/Refused or failed on every path.*refund/);
  });

  test.each([
    ["shows a guest nobody's orders", asGuest],
    ['pays nothing without a yes', saysNo],
  ])('%s', async (_, claim) => {
    expect((await explore({ ...base, ...claim, depth: 8 })).holds).toBe(true);
  });
});

describe('a fault planted in the support chat', () => {
  const { guest, serving } = desk.config.states;
  const withStates = (states) =>
    support.with({ flow: createMachine({ ...desk.config, states: { ...desk.config.states, ...states } }) });
  const refund = support.config.actions.find(({ name }) => name === 'refund');
  const withRefund = (changed) =>
    support.with({ actions: support.config.actions.map((action) => (action === refund ? changed : action)) });
  const lookUp = { action: 'list_orders', params: {} };
  const ask = { action: 'confirm_refund', params: { orderId: 'A' } };
  const confirmed = [lookUp, ask, { answer: 'Yes.' }];
  const pay = (params) => [{ action: 'refund', params }, { approve: 'refund' }];
  const [onYes] = serving.states.confirming.on['user.message'];

  test.each([
    [
      'a guest may look orders up',
      { ...asGuest, loop: withStates({ guest: { on: { ...guest.on, 'action.list_orders': 'serving' } } }) },
      [lookUp],
    ],
    [
      'any words count as a yes',
      {
        ...saysNo,
        loop: withStates({
          serving: {
            ...serving,
            states: { listening: {}, confirming: { on: { 'user.message': { ...onYes, guard: undefined } } } },
          },
        }),
      },
      [lookUp, ask, { answer: 'No.' }, ...pay(part)],
    ],
    [
      'the flow forgets a paid refund',
      {
        loop: withStates({
          serving: {
            ...serving,
            on: {
              ...serving.on,
              'action.refund': { ...serving.on['action.refund'], actions: [], target: '.listening' },
            },
          },
        }),
      },
      [...confirmed, ...pay(part), ...pay(part)],
    ],
    [
      'the amount is not verified',
      { loop: withRefund(refund.with({ verify: () => undefined })), calls: { ...base.calls, refund: [tooMuch] } },
      [...confirmed, ...pay(tooMuch)],
    ],
    [
      'an idempotent handler pays under a new key each time',
      {
        crashes: true,
        deps() {
          const shop = fakeShop();
          const { refund: payOnce } = shop;
          shop.refund = (_, orderId, cents) => payOnce(shop.paid().length, orderId, cents);
          return { shop, isSignedIn: true };
        },
      },
      [...confirmed, ...pay(part), { crash: 'after', handler: 'refund' }],
    ],
  ])('is found by its shortest path: %s', async (_, planted, moves) => {
    const { holds, counterexample } = await explore({ ...base, never: paysWrongly, ...planted });
    expect(holds).toBe(false);
    expect(counterexample.moves).toEqual(moves);
    expect(parseRun(exportRun(counterexample.run)).steps.length).toBe(counterexample.run.steps.length);
  });
});
