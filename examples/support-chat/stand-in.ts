// A few rules in a model's place, so that the example needs no key. They read the conversation from the store.
import { createRuntime, type Model, type Store } from 'loopchart';
import { scriptedModel, type Turn } from 'loopchart/testing';
import { paced } from '../demo/paced.js';
import { dollars } from './money.js';
import type { Order } from './shop.js';
import type { Ticket } from './support.js';

export function standIn(store: Store, ordersOf: (customer: string) => Order[]): Model {
  const { threads } = createRuntime({ store });

  async function turn({ runId = '' }): Promise<Turn> {
    const { input = '', thread = '', meta } = (await store.readSummary(runId)) ?? {};
    const reply = (await threads.read(thread))?.messages.find((message) => message.id === `${runId}:answer`);
    const [lookUp, refund] = reply?.role === 'assistant' ? reply.actions : [];
    if (!lookUp) return { action: 'list_orders' };
    const orders = ordersOf(String(meta?.owner));
    const order = orders.find(({ item }) => input.toLowerCase().includes(item));
    if (!order || !/refund|money back|return/i.test(input)) {
      const list = orders.map(
        ({ item, cents, refunded }) => `a ${item} for ${dollars(cents)}${refunded ? ' (refunded)' : ''}`,
      );
      return answer(`You bought ${list.join(' and ')}. If you want a refund, tell me for which.`, 'order');
    }
    if (refund?.status === 'done')
      return answer(`I'm sorry about the ${order.item}. ${dollars(order.cents)} is on its way back to you.`);
    if (order.refunded > 0) return answer(`The ${order.item} has been refunded already.`);
    if (refund) return answer(`I'm sorry: our staff couldn't approve a refund for the ${order.item}.`, 'refund', false);
    return { action: 'refund', params: { orderId: order.id, cents: order.cents } };
  }

  return paced(scriptedModel(turn, { chunkSize: 4, forge: { reflect: { advice: 'Tell the customer.' } } }));
}

function answer(text: string, topic: Ticket['topic'] = 'refund', resolved = true): Turn {
  return { action: 'directly_answer', params: { answer_payload: text, output: { topic, resolved } } };
}
