import { defineGuard, op, setupLoop } from 'loopchart';
import * as v from 'valibot';

export interface Warehouse {
  reserve(item: string): void;
  charge(cents: number): void;
  ship(item: string): void;
}

const { defineLoop, defineTool } = setupLoop<{ deps: Warehouse }>();

const noCards = defineGuard({
  name: 'no_cards',
  at: 'answer',
  check: ({ answer }) => (/\d{16}/.test(answer) ? op.Continue({ feedback: 'Leave the card number out.' }) : undefined),
});

export const checkout = defineLoop({
  name: 'checkout',
  instruction: 'Reserve the item, charge for it, and confirm the order.',
  guards: [noCards],
  actions: [
    defineTool({
      name: 'reserve',
      description: 'Take an item out of stock.',
      params: v.object({ item: v.string() }),
      execute: ({ item }, { deps }) => deps.reserve(item),
    }),
    defineTool({
      name: 'charge',
      description: 'Charge the customer.',
      params: v.object({ cents: v.number() }),
      approval: true,
      execute: ({ cents }, { deps }) => deps.charge(cents),
    }),
  ],
});

export const dispatch = defineLoop({
  name: 'dispatch',
  instruction: 'Ship the item, and tell the customer.',
  actions: [
    defineTool({
      name: 'ship',
      description: 'Hand an item to the carrier.',
      params: v.object({ item: v.string() }),
      execute: ({ item }, { deps }) => deps.ship(item),
    }),
  ],
});
