import { askForClarification, op, setupLoop } from 'loopchart';
import * as v from 'valibot';
import { RETURNS_POLICY, type Shop, whyNotRefundable } from './shop.js';

const ticket = v.object({
  topic: v.picklist(['order', 'refund', 'other']),
  resolved: v.pipe(v.boolean(), v.description('False if the customer still needs something.')),
});

export type Ticket = v.InferOutput<typeof ticket>;

export type Refund = { orderId: string; cents: number };

/** Both are lists, because two runs of a thread may wait side by side, and what each appends to a list adds up. */
export type SupportVars = { refunds: Refund[]; declined: string[] };

const { defineAction, defineGuard, defineLoop, defineTool } = setupLoop<{
  vars: SupportVars;
  deps: { shop: Shop };
  output: Ticket;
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

const refund = defineAction({
  name: 'refund',
  description: 'Refund all or part of an order. A member of staff has to approve it, and may change the amount.',
  params: v.object({ orderId: v.string(), cents: v.pipe(v.number(), v.integer(), v.minValue(1)) }),
  // This runs before the approval, so nobody is asked about a refund that can't be made, and again after it.
  verify: ({ params, deps, vars }) =>
    vars.declined.includes(params.orderId)
      ? 'The staff have declined a refund of this order. Tell the customer their reason.'
      : whyNotRefundable(deps.shop.orders(), params.orderId, params.cents),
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
  when: ({ last }) => last?.name === 'refund' && last.denied === true,
  check: ({ last, vars }) => op.Continue({ vars: { declined: [...vars.declined, String(last?.params.orderId)] } }),
});

export const support = defineLoop({
  name: 'support',
  instruction:
    "You are a shop's support agent. Look orders up before you speak of them, and always write the customer a reply.",
  vars: { refunds: [], declined: [] },
  output: ticket,
  actions: [listOrders, readPolicy, askForClarification, refund],
  guards: [noteDenial],
  maxIterations: 10,
  init: ({ previous }) => op.Continue({ vars: previous?.vars }),
});
