import { op, setupLoop } from 'loopchart';
import * as v from 'valibot';
import { type Shop, whyNotRefundable } from './shop.js';

const ticket = v.object({
  topic: v.picklist(['order', 'refund', 'other']),
  resolved: v.pipe(v.boolean(), v.description('False if the customer still needs something.')),
});

export type Ticket = v.InferOutput<typeof ticket>;

const { defineAction, defineLoop, defineTool } = setupLoop<{
  vars: { refundedCents: number };
  deps: { shop: Shop };
  output: Ticket;
}>();

const listOrders = defineTool({
  name: 'list_orders',
  description: "List the customer's orders. Amounts are in cents.",
  idempotent: true,
  execute: (_, { deps }) => deps.shop.orders(),
});

const refund = defineAction({
  name: 'refund',
  description: 'Refund all or part of an order. A member of staff has to approve it.',
  params: v.object({ orderId: v.string(), cents: v.pipe(v.number(), v.integer(), v.minValue(1)) }),
  // This runs before the approval, so nobody is asked about a refund that can't be made.
  verify: ({ params, deps }) => whyNotRefundable(deps.shop.orders(), params.orderId, params.cents),
  approval: true,
  idempotent: true,
  handle({ params, deps, vars, stepId }) {
    deps.shop.refund(stepId, params.orderId, params.cents);
    return op.Continue({ vars: { refundedCents: vars.refundedCents + params.cents }, feedback: 'Refunded.' });
  },
});

export const support = defineLoop({
  name: 'support',
  instruction:
    "You are a shop's support agent. Look orders up before you speak of them, and always write the customer a reply.",
  reactive: 'Refunded in this chat so far: {{ vars.refundedCents }} cents.',
  vars: { refundedCents: 0 },
  output: ticket,
  actions: [listOrders, refund],
  maxIterations: 10,
  init: ({ previous }) => op.Continue({ vars: previous?.vars }),
});
