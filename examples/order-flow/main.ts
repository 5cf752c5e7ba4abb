// Run it twice. The first process stops at the approval and saves the order; the second approves it, and finishes.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { scriptedModel } from 'loopchart/testing';
import { createActor, toPromise, waitFor } from 'xstate';
import { orderMachine } from './machine.js';

const file = process.argv[2] ?? 'order.json';

const replies = {
  checkout: [
    { action: 'reserve', params: { item: 'kettle' } },
    { action: 'charge', params: { cents: 3_900 } },
    { answer: 'Your kettle is paid for.' },
  ],
  dispatch: [{ action: 'ship', params: { item: 'kettle' } }, { answer: 'It is on its way.' }],
};
const model = scriptedModel(({ purpose }) =>
  purpose.kind === 'turn' ? (replies[purpose.loop as keyof typeof replies][purpose.iteration - 1] ?? '') : '',
);

const machine = orderMachine(model, {
  reserve: (item) => console.log(`Reserved a ${item}.`),
  charge: (cents) => console.log(`Charged ${cents} cents.`),
  ship: (item) => console.log(`Shipped a ${item}.`),
});

if (existsSync(file)) {
  const order = createActor(machine, { snapshot: JSON.parse(readFileSync(file, 'utf8')) }).start();
  order.send({ type: 'approve' });
  await toPromise(order);
  rmSync(file);
  console.log(order.getSnapshot().context.messages.join(' '));
} else {
  const order = createActor(machine, { input: 'kettle' }).start();
  await waitFor(order, ({ context }) => context.waitId !== undefined);
  writeFileSync(file, JSON.stringify(order.getPersistedSnapshot()));
  order.stop();
  console.log('The charge needs an approval. Run this again to give it.');
}
