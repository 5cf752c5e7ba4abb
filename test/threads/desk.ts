// A support desk, and a way to talk with it a message at a time.
import { askForClarification, createRuntime, defineLoop, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { action, follow, noGuards } from '../engine/harness.js';

export const protocols = ['text', 'tools', 'schema'];

const params = v.object({ order: v.string() });

export const lookUp = action(
  'look_up',
  ({ params }) => op.Continue({ feedback: `${params.order} holds a teapot. `.repeat(20) }),
  { params },
);

export const refund = action(
  'refund',
  ({ params, vars, deps }) => {
    deps?.push(params.order);
    return op.Continue({
      vars: { refunded: [...vars.refunded, params.order] },
      feedback: `Paid back ${params.order}.`,
    });
  },
  { params, approval: ({ order }) => order.startsWith('BIG') },
);

export const remark = action('remark', ({ params }) => op.Continue({ vars: { mood: params.order } }), { params });

export const deskWith = (config = {}) =>
  defineLoop({
    name: 'desk',
    instruction: 'Help the customer.',
    vars: { refunded: [], mood: '' },
    actions: [lookUp, refund, remark, askForClarification],
    init: ({ previous }) => op.Continue({ vars: previous?.vars }),
    ...noGuards,
    ...config,
  });

export const desk = deskWith();

export const call = (name, order) => ({ action: name, params: { order }, thought: `I will ${name}.` });

/** All that a request says, in order. */
export const textOf = (messages) =>
  messages
    .map(({ role, content, calls, callId }) => `${role} ${callId ?? ''}${JSON.stringify(calls ?? '')}: ${content}`)
    .join('\n');

export function chatWith({ protocol, contextTokens, forge, loop: usual = desk, ...options } = {}) {
  const script = [];
  const model = scriptedModel(
    (request) => {
      const turn = script.shift() ?? { answer: 'Fine.' };
      return typeof turn === 'function' ? turn(request) : turn;
    },
    { protocol, contextTokens, forge },
  );
  const runtime = createRuntime({ model, ...options });
  const turns = () => model.requests.filter(({ purpose }) => purpose.kind === 'turn');

  function begin(text, replies = [], { loop = usual, ...runOptions } = {}) {
    script.push(...replies);
    const run = runtime.run(loop, text, { thread: 't', ...runOptions });
    return Object.assign(run, { events: follow(run) });
  }
  return {
    model,
    runtime,
    script,
    turns,
    begin,
    /** Gives the run once it has ended or waits. */
    async say(...args) {
      const run = begin(...args);
      return Object.assign(run, { outcome: await run.settled });
    },
    last: () => textOf(turns().at(-1).messages),
    read: () => runtime.threads.read('t'),
    said: async () =>
      (await runtime.threads.read('t')).messages.map(({ text, status }) => (status ? `${status}: ${text}` : text)),
  };
}
