import type { OpenWait, Run, Runtime } from 'loopchart';
import type { Shop } from './shop.js';
import { support, type Ticket } from './support.js';

/** Keep it on the server, in the staff's queue: whoever can pass it to `decide` can approve the refund. */
export type Approval = { customer: string; wait: OpenWait };

export type Reply =
  | { status: 'answered'; text: string; ticket: Ticket }
  | { status: 'waiting'; approvals: Approval[] }
  | { status: 'failed'; text: string };

export interface Chat {
  /** A customer's message. */
  send(customer: string, chatId: string, text: string): Promise<Reply>;
  /** A member of staff's decision, which may reach another process, days later. */
  decide(approval: Approval, decision: { approved: boolean; reason?: string }): Promise<Reply>;
}

type SupportRun = Run<unknown, Ticket>;

/** What a web server's two routes would call. The runtime needs a store. */
export function createChat(runtime: Runtime, openShop: (customer: string) => Shop): Chat {
  async function serve(customer: string, begin: (deps: { shop: Shop }) => Promise<SupportRun>): Promise<Reply> {
    const shop = openShop(customer);
    try {
      const settled = await (await begin({ shop })).settled;
      if (settled.status === 'waiting')
        return { status: 'waiting', approvals: settled.waits.map((wait) => ({ customer, wait })) };
      if (settled.status === 'completed' && settled.output)
        return { status: 'answered', text: settled.answer ?? '', ticket: settled.output };
      return { status: 'failed', text: 'Something went wrong on our side. Please try again.' };
    } finally {
      shop.close();
    }
  }

  return {
    // The customer is part of the thread's id, so that a guessed chat id opens nobody else's conversation.
    send: (customer, chatId, text) =>
      serve(customer, async (deps) => runtime.run(support, text, { deps, thread: JSON.stringify([customer, chatId]) })),
    decide: ({ customer, wait }, decision) =>
      serve(customer, (deps) => runtime.respond(support, wait.runId, wait.waitId, decision, { deps })),
  };
}
