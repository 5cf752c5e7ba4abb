// The moments at which a page must show the same, live and after a reload. They are played with and without a browser.
import { expect } from 'vitest';

/** Holds whoever calls `pause` until the next `go`. */
export function pacing() {
  const held = [];
  return {
    pause: () => new Promise((resolve) => held.push(resolve)),
    async go() {
      await expect.poll(() => held.length, { timeout: 20_000 }).toBeGreaterThan(0);
      for (const resolve of held.splice(0)) resolve();
    },
  };
}

/** A state as lines of text. It uses nothing outside itself, since the browser's page is given its source. */
export function linesOf({ status, messages, error }) {
  const lineOf = (part) =>
    part.type === 'action'
      ? `${part.name} ${part.status} ${JSON.stringify([part.params, part.result].filter(Boolean))}`
      : [part.type === 'text' ? '' : `${part.type}:`, part.text, part.answer, part.title].filter(Boolean).join(' ');
  const lines = messages.flatMap((message) =>
    message.role === 'user'
      ? `> ${message.text}`
      : [...message.parts.map(lineOf), ...(['cancelled', 'failed'].includes(message.status) ? [message.status] : [])],
  );
  return [...lines, `(${status}${error ? `: ${error.message}` : ''})`];
}

/** `see` checks the lines after the user's message. `finishTool` lets the page's tool return. */
export const moments = Object.entries({
  async 'a card'({ send, see, go }) {
    await send('[Stock?]');
    await see('One moment.', 'stock started [{"item":"kettle"}]', '(running)');
    await go();
    const card = 'stock done [{"item":"kettle"},{"left":3}]';
    await see('One moment.', card, 'Here', '(running)');
    await go();
    await see('One moment.', card, 'Here you are.', '(idle)');
  },
  async 'a tool in the page'({ send, see, go, finishTool }) {
    await send('[Where?]');
    await see('One moment.', 'locate waiting [{}]', '(waiting)');
    await finishTool({ city: 'Oslo' });
    await go();
    await see('One moment.', 'locate done [{},{"city":"Oslo"}]', 'Here you are.', '(idle)');
  },
  async 'an edited approval'({ send, see, go, respond }) {
    await send('[Refund.]');
    await see('One moment.', 'refund waiting [{"cents":4000}]', '(waiting)');
    await respond({ approved: true, params: { cents: 2450 } });
    await go();
    await see('One moment.', 'refund done [{"cents":2450},"Paid 2450."]', 'Here you are.', '(idle)');
  },
  async sources({ send, see, go }) {
    await send('[News?]');
    await see('reasoning: Look it up.', 'Here', '(running)');
    await go();
    await see('reasoning: Look it up.', 'Here you are.', 'source: Daily', '(idle)');
  },
  async 'a question'({ send, see, go, respond }) {
    await send('[Ask.]');
    await see('One moment.', 'question: Which order?', '(waiting)');
    await respond({ text: 'The red one.' });
    await go();
    await see('One moment.', 'question: Which order? The red one.', 'Here you are.', '(idle)');
  },
  async 'a Stop'({ send, see, cancel }) {
    await send('[Hello.]');
    await see('Here', '(running)');
    await cancel();
    await see('Here', 'cancelled', '(idle)');
  },
  async 'a failure'({ send, see }) {
    await send('[Fail.]');
    await see('failed', '(idle: Something went wrong on the server.)');
  },
  async 'a discarded attempt'({ send, see, go }) {
    await send('[Owed?]');
    await see('It is $900', '(running)');
    await go();
    await see('Here', '(running)');
    await go();
    await see('Here you are.', '(idle)');
  },
});
