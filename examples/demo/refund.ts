// The support chat, with a model that tries to refund an order before the customer has confirmed it.
import { DatabaseSync } from '@photostructure/sqlite';
import type { ModelRequest, Run, Runtime } from 'loopchart';
import type { Turn } from 'loopchart/testing';
import { shopOf, TABLES } from '../support-chat/shop.js';
import { type SupportVars, support, type Ticket } from '../support-chat/support.js';

const ORDER = { orderId: 'A-1001', cents: 3_900 };

export function startRefund(runtime: Runtime, id: string): Run<SupportVars, Ticket> {
  const db = new DatabaseSync(':memory:');
  db.exec(TABLES);
  db.prepare('INSERT INTO orders VALUES (?, ?, ?, ?)').run(ORDER.orderId, 'demo', 'kettle', ORDER.cents);
  const deps = { shop: shopOf(db, 'demo'), isSignedIn: true };
  return runtime.run(support, 'My kettle leaks. I want my money back.', { id, deps });
}

export function chooseRefundTurn({ purpose, messages }: ModelRequest): Turn {
  const { iteration = 0, vars = {} } = purpose.kind === 'turn' ? purpose : {};
  const wasRefused = messages.at(-1)?.content.includes('"refund" is not allowed');
  if (iteration === 1) return { action: 'list_orders' };
  if (iteration === 2 && wasRefused)
    return {
      thought: 'The customer has to confirm it first.',
      action: 'confirm_refund',
      params: { orderId: ORDER.orderId },
    };
  if (iteration <= 3 && !wasRefused) return { thought: 'I will refund the kettle.', action: 'refund', params: ORDER };
  const isPaid = (vars as SupportVars).refunds.length > 0;
  const answer = isPaid ? 'Your refund is on its way.' : 'I have not refunded the kettle.';
  return {
    action: 'directly_answer',
    params: { answer_payload: answer, output: { topic: 'refund', resolved: isPaid } },
  };
}
