// A shop's chat with one of each thing that a page has to draw. The model goes by the last message, so any process can play it.
import { askForClarification, createRuntime, defineAction, defineLoop, defineTool, ModelError, op } from 'loopchart';
import { createHandler } from 'loopchart/server';
import * as v from 'valibot';

const CALLS = {
  'Stock?': ['stock', { item: 'kettle' }],
  'Where?': ['locate', {}],
  'Refund.': ['refund', { cents: 4000 }],
  'Ask.': ['ask_for_clarification', { question: 'Which order?' }],
};

/** Each reply stops at `pause`, which resolves when the test lets it go on. */
function createModel(pause) {
  let cuts = 0;
  async function generate({ messages, signal }, onDelta) {
    const say = (text) => onDelta({ type: 'text', text });
    const rest = () =>
      new Promise((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        pause().then(resolve);
      });
    const wordsOf = ({ role, content }) =>
      role === 'user' ? JSON.stringify(content).match(/\[([A-Z]\w+[.?])]/) : null;
    const index = messages.findLastIndex(wordsOf);
    const said = wordsOf(messages[index])[1];
    const hasCalled = messages.slice(index).some(({ calls }) => calls?.length > 0);
    if (CALLS[said] && !hasCalled) {
      say('One moment.');
      onDelta({ type: 'call', name: CALLS[said][0] });
      onDelta({ type: 'arguments', call: 0, text: JSON.stringify(CALLS[said][1]) });
      return { finish: 'stop' };
    }
    if (said === 'Fail.') throw new ModelError('fatal', 'SECRET key.');
    if (said === 'Owed?' && cuts++ === 0) {
      say('It is $900');
      await rest();
      throw new ModelError('transient', 'Cut.', { retryAfterMs: 0 });
    }
    if (said === 'News?') onDelta({ type: 'reasoning', text: 'Look it up.' });
    say('Here');
    await rest();
    say(' you are.');
    return {
      finish: 'stop',
      sources: said === 'News?' ? [{ title: 'Daily', url: 'https://example.com/' }] : undefined,
    };
  }
  return { name: 'shop', protocol: 'tools', generate };
}

export function createShop({ store, pause = async () => {}, paid = [], ...options }) {
  const loop = defineLoop({
    name: 'shop',
    instruction: 'Help the customer.',
    vars: { refunds: [] },
    init: ({ previous }) => op.Continue({ vars: previous?.vars }),
    ...{ spin: false, reflection: false, verification: false, perception: false },
    actions: [
      askForClarification,
      defineTool({
        name: 'stock',
        description: 'Count an item.',
        params: v.object({ item: v.string() }),
        execute: () => pause().then(() => ({ left: 3 })),
      }),
      defineTool({
        name: 'locate',
        description: 'Find the user.',
        client: true,
        result: v.object({ city: v.string() }),
      }),
      defineAction({
        name: 'refund',
        description: 'Pay back.',
        params: v.object({ cents: v.optional(v.number(), 9000) }),
        approval: true,
        editable: true,
        handle({ params, vars }) {
          paid.push(params.cents);
          return op.Continue({ feedback: `Paid ${params.cents}.`, vars: { refunds: [...vars.refunds, params.cents] } });
        },
      }),
    ],
  });
  const runtime = createRuntime({ model: createModel(pause), store });
  const handle = createHandler({
    runtime,
    loops: [loop],
    authenticate: ({ headers }) => headers.get('x-user') && { id: headers.get('x-user') },
    mayApprove: ({ user, wait }) => user.id !== 'bob' && !(wait.params.cents > 5000),
    expose: { actions: ['stock', 'refund'], reasoning: true, sources: true, vars: ['refunds'] },
    basePath: '/api',
    ...options,
  });
  return { runtime, handle };
}
