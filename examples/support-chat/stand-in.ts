// A few rules in a model's place, so that the example needs no key. They read the conversation from the store.
import { type ActionPart, createRuntime, type MessagePart, type Model, type ModelRequest, type Store } from 'loopchart';
import { scriptedModel, type Turn } from 'loopchart/testing';
import { paced } from '../demo/paced.js';
import { YES } from './flow.js';
import { dollars } from './money.js';
import type { Order } from './shop.js';
import type { Refund, Ticket } from './support.js';

const WHICH_ITEM = 'Which item is it about?';

export function standIn(store: Store): Model {
  const { threads } = createRuntime({ store });

  async function turn({ runId = '', messages }: ModelRequest): Promise<Turn> {
    const { input = '', thread = '' } = (await store.readSummary(runId)) ?? {};
    const replies = (await threads.read(thread))?.messages.filter((message) => message.role === 'assistant') ?? [];
    const own = replies.find((reply) => reply.runId === runId)?.parts ?? [];
    const denials = replies
      .flatMap(({ parts }) => findCalls(parts, 'refund'))
      .filter(({ status }) => status === 'denied');
    const isGuest = /Not allowed now:.*list_orders/.test(messages.at(-1)?.content ?? '');
    return decide(input, own, denials, isGuest);
  }

  return paced(scriptedModel(turn, { chunkSize: 4, forge: { reflect: { advice: 'Tell the customer.' } } }));
}

/** `parts` are what this reply has done so far, and `denials` are the refunds that the staff have ever declined. */
function decide(input: string, parts: readonly MessagePart[], denials: readonly ActionPart[], isGuest: boolean): Turn {
  if (/policy/i.test(input)) {
    const [policy] = findCalls(parts, 'read_policy');
    return policy ? answer(String(policy.result), 'other') : { action: 'read_policy' };
  }
  if (isGuest) return answer('Please sign in, so that I can see your orders.', 'order', false);
  const lastDenial = denials.at(-1);
  if (lastDenial && /\bwhy\b/i.test(input)) return explain(lastDenial);

  const orders = findCalls(parts, 'list_orders')[0]?.result as Order[] | undefined;
  if (!orders) return { action: 'list_orders' };
  if (!/refund|money back|return/i.test(input)) return answer('Those are your orders. Shall I refund one?', 'order');

  const questions = parts.filter((part) => part.type === 'question');
  const question = questions.find(({ text }) => text === WHICH_ITEM);
  const confirmation = questions.find(({ text }) => text !== WHICH_ITEM);
  const order = orders.find(({ item }) => (question?.answer ?? input).toLowerCase().includes(item));
  if (!order && !question) return { action: 'ask_for_clarification', params: { question: WHICH_ITEM } };
  if (!order) return answer("I can't find that among your orders.", 'refund', false);

  const [refund] = findCalls(parts, 'refund');
  const denial = denials.find(({ params }) => (params as Refund).orderId === order.id);
  if (refund?.status === 'done')
    return answer(
      `I'm sorry about the ${order.item}. ${dollars((refund.params as Refund).cents)} is on its way back to you.`,
    );
  if (denial) return explain(denial);
  if (refund || order.refunded > 0) return answer(`The ${order.item} has been refunded already.`);
  if (!confirmation) return { action: 'confirm_refund', params: { orderId: order.id } };
  if (!YES.test(confirmation.answer ?? '')) return answer("That wasn't a plain yes, so I have left it as it is.");
  return { action: 'refund', params: { orderId: order.id, cents: order.cents } };
}

function findCalls(parts: readonly MessagePart[], name: string): ActionPart[] {
  return parts.filter((part) => part.type === 'action').filter((part) => part.name === name);
}

function explain({ approval }: ActionPart): Turn {
  const reason = approval?.reason ? `They said: ${approval.reason}` : 'They gave no reason.';
  return answer(`I'm sorry: our staff couldn't approve that refund. ${reason}`, 'refund', false);
}

function answer(text: string, topic: Ticket['topic'] = 'refund', resolved = true): Turn {
  return { action: 'directly_answer', params: { answer_payload: text, output: { topic, resolved } } };
}
