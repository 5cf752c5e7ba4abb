import { askForClarification, op, setupLoop } from 'loopchart';
import * as v from 'valibot';
import { desk } from './flow.js';
import { RETURNS_POLICY, type Shop, whyNotRefundable } from './shop.js';

const ticket = v.object({
  topic: v.picklist(['order', 'refund', 'other']),
  resolved: v.pipe(v.boolean(), v.description('False if the customer still needs something.')),
});

export type Ticket = v.InferOutput<typeof ticket>;

export type Refund = { orderId: string; cents: number };

/** It is a list, because two runs of a thread may wait side by side, and what each appends to a list adds up. */
export type SupportVars = { refunds: Refund[] };

export type SupportDeps = { shop: Shop; isSignedIn: boolean };

const { defineAction, defineGuard, defineLoop, defineTool } = setupLoop<{
  vars: SupportVars;
  deps: SupportDeps;
  output: Ticket;
  flow: typeof desk;
}>();

const listOrders = defineTool({
  name: 'list_orders',
  description: "List the customer's orders. Amounts are in cents.",
  idempotent: true,
  execute: (_, { deps }) => deps.shop.orders(),
});

const readPolicy = defineTool({
  name: 'read_policy',
  description: "Read the shop's returns policy.",
  idempotent: true,
  execute(_, { emit }) {
    emit.reference({ title: 'Returns policy', url: '/returns' });
    return RETURNS_POLICY;
  },
});

// The code words this question, so the customer's yes can't be to something else.
const confirmRefund = defineAction({
  name: 'confirm_refund',
  description: 'Ask the customer whether they want a refund of this order. Only a plain yes confirms it.',
  params: v.object({ orderId: v.string() }),
  verify: ({ params, deps }) => whyNotRefundable(deps.shop.orders(), params.orderId, 1),
  idempotent: true,
  handle({ params, deps }) {
    const order = deps.shop.orders().find(({ id }) => id === params.orderId);
    return op.Wait({ question: `Shall I ask our staff to refund your ${order?.item}? Please answer yes or no.` });
  },
});

const refund = defineAction({
  name: 'refund',
  description: 'Refund all or part of an order. A member of staff has to approve it, and may change the amount.',
  params: v.object({ orderId: v.string(), cents: v.pipe(v.number(), v.integer(), v.minValue(1)) }),
  // This runs before the approval, so nobody is asked about a refund that can't be made, and again after it.
  verify: ({ params, deps }) => whyNotRefundable(deps.shop.orders(), params.orderId, params.cents),
  approval({ orderId }, { deps }) {
    const order = deps.shop.orders().find(({ id }) => id === orderId);
    return order ? { item: order.item, refundableCents: order.cents - order.refunded } : true;
  },
  editable: true,
  idempotent: true,
  handle({ params, deps, vars, stepId }) {
    deps.shop.refund(stepId, params.orderId, params.cents);
    return op.Continue({ vars: { refunds: [...vars.refunds, params] }, feedback: 'Refunded.' });
  },
});

const noteDenial = defineGuard({
  name: 'note_denial',
  // A reply may hold another call after the denied one.
  at: ['turn', 'action'],
  when: ({ last, flow }) =>
    last?.name === 'refund' && last.denied === true && !flow.context.settled.includes(String(last.params.orderId)),
  check: ({ last }) => op.Continue({ send: { type: 'declined', params: { orderId: String(last?.params.orderId) } } }),
});

export const support = defineLoop({
  name: 'support',
  instruction: "You are a shop's support agent. Always write the customer a reply.",
  vars: { refunds: [] },
  output: ticket,
  actions: [listOrders, readPolicy, askForClarification, confirmRefund, refund],
  flow: desk,
  guards: [noteDenial],
  maxIterations: 10,
  // The app says who is signed in, and the model has no say in it.
  init: ({ previous, deps }) =>
    op.Continue({ vars: previous?.vars, send: deps.isSignedIn ? { type: 'signedIn' } : [] }),
});
