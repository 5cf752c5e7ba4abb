// The run that gets killed: a parent and three children in a thread, with an approval, a question, retries, guards and calls side by side.
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAction, defineGuard, defineLoop, ModelError, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';

const params = v.object({ item: v.string() });

/** Notes what ran, with some time on either side for a kill to land in. */
async function effect({ deps, stepId }, kind, item) {
  await sleep(1);
  deps.note({ kind, stepId, item });
  await sleep(1);
}

const doing = (name, config) =>
  defineAction({
    name,
    description: `Does ${name}.`,
    params,
    ...config,
    async handle(ctx) {
      const item = `${ctx.input}/${ctx.params.item}`;
      await effect(ctx, config.idempotent ? 'idempotent' : 'once', item);
      return op.Continue({ vars: { done: [...ctx.vars.done, item] }, feedback: `Did ${item}.` });
    },
  });

const hook = (ctx) => effect(ctx, 'hook');

/** Patches no var, so that it can run beside others. */
const beside = (name, config) =>
  defineAction({
    name,
    description: `Does ${name}.`,
    params,
    parallel: true,
    ...config,
    async handle(ctx) {
      await effect(ctx, config.idempotent ? 'idempotent' : 'once', `${ctx.input}/${ctx.params.item}`);
      return op.Continue({ timeline: { beside: `${ctx.input}/${ctx.params.item}` } });
    },
  });

const guards = ['input', 'action', 'turn', 'answer'].map((at) => defineGuard({ name: `at_${at}`, at, check: hook }));

const common = {
  guards,
  instruction: 'Work.',
  vars: { done: [] },
  verification: { every: 3 },
  init: hook,
  postIteration: hook,
  finalize: hook,
};
const actions = [doing('read', { idempotent: true }), doing('send', {}), doing('pay', { approval: true })];

/** Its run is the thread's first message. */
export const greeter = defineLoop({ name: 'greeter', instruction: '', init: () => op.Exit({ answer: 'Welcome.' }) });

const child = defineLoop({ ...common, name: 'child', actions });

export const parent = defineLoop({
  ...common,
  name: 'parent',
  concurrency: 2,
  children: [child],
  finalize: async (ctx) => {
    await hook(ctx);
    const besides = ctx.timeline.map(({ data }) => data);
    return op.Exit({ answer: 'All done.', vars: { done: [...ctx.vars.done, ...besides] } });
  },
  actions: [
    ...actions,
    beside('peek', { idempotent: true }),
    beside('post', {}),
    defineAction({
      name: 'split',
      description: 'Hands out the work.',
      idempotent: true,
      handle: () => op.Spawn(['a', 'b', 'c'].map((input) => ({ loop: child, input }))),
      async join(ctx) {
        await hook(ctx);
        return op.Continue({ vars: { done: [...ctx.vars.done, ...ctx.children.flatMap(({ vars }) => vars.done)] } });
      },
    }),
    defineAction({
      name: 'ask',
      description: 'Asks.',
      idempotent: true,
      handle: () => op.Wait({ question: 'Go on?' }),
    }),
  ],
});

const call = (action, item) => ({ action, params: { item } });
const turns = {
  parent: [
    call('send', 'hello'),
    { action: 'split' },
    { action: 'ask' },
    call('read', 'sum'),
    call('pay', 'bill'),
    [call('post', 'x'), call('peek', 'page'), call('post', 'y'), call('post', 'z')],
  ],
  child: [call('read', 'page'), call('pay', 'fee'), call('send', 'mail')],
};

export const BESIDE = ['x', 'page', 'y', 'z'].map((item) => `root/${item}`);

/** Every item, in the order in which an undisturbed run lists them. */
export const ITEMS = [
  'root/hello',
  ...['a', 'b', 'c'].flatMap((input) => ['page', 'fee', 'mail'].map((item) => `${input}/${item}`)),
  'root/sum',
  'root/bill',
  ...BESIDE,
];

/** It answers from the request alone, so that any process can take any turn. */
export const model = scriptedModel(
  async ({ purpose: { loop, iteration }, messages }) => {
    await sleep(2);
    if (!messages.some(({ content }) => content.includes('Welcome.')))
      throw new ModelError('fatal', 'The thread is missing.');
    const isFirstTry = !messages.at(-1).content.includes('There is no action');
    if (iteration === 1 && isFirstTry) return { action: 'unheard_of' };
    return turns[loop][iteration - 1] ?? { answer: 'Done.' };
  },
  { forge: { verify_goal: { met: false }, reflect: { advice: 'Go on.' } } },
);
