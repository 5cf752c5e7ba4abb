import { defineGuard, memoryStore, op } from 'loopchart';
import { expect, test } from 'vitest';
import { loopWith, play, start, tick } from '../engine/harness.js';
import { ask, diary, done, refund, runtimeWith, shop, signIn } from './desk.js';

const byTurn =
  (...turns) =>
  ({ purpose, messages }) =>
    /not allowed/.test(messages.at(-1).content) ? done : (turns[purpose.iteration - 1] ?? done);

const parentOf = (child, inputs, config) =>
  loopWith({
    name: 'front',
    children: [child],
    vars: { flows: [] },
    init: () => op.Spawn(inputs.map((input) => ({ loop: child, input }))),
    join: ({ children }) => op.Exit({ vars: { flows: children.map(({ flow }) => flow) } }),
    ...config,
  });

test.each([undefined, 't'])(
  'children of one loop share its flow, so three of them refund once, in the thread %s',
  async (thread) => {
    for (const concurrency of [1, 2, 8]) {
      const { loop, paid } = shop({ onRefund: () => tick().then(() => op.Continue()) });
      const runtime = { store: memoryStore() };
      const { result } = await play(parentOf(loop, ['a', 'b', 'c'], { concurrency }), byTurn(signIn, refund()), {
        runtime,
        run: { thread },
      });
      expect(paid).toEqual([500]);
      expect(result.vars.flows.map(({ value }) => value)).toEqual(Array(3).fill('refunded'));
    }
  },
);

test.each([undefined, 't'])(
  'their named calls go one at a time, and no event is lost or taken twice, in the thread %s',
  async (thread) => {
    let [atWork, most] = [0, 0];
    async function onRefund({ input }) {
      most = Math.max(most, ++atWork);
      await tick();
      atWork--;
      return op.Continue({ send: { type: `paid ${input}` } });
    }
    const finalize = async ({ input }) => (await tick()) ?? op.Continue({ send: { type: `end ${input}` } });
    const { loop } = shop({ flow: diary, onRefund, finalize });
    const last = { loop, input: 'z' };
    const join = ({ children }) =>
      children.length > 1 ? op.Spawn(last) : op.Exit({ vars: { flows: [children[0].flow] } });
    const { result } = await play(parentOf(loop, [...'abcd'], { join }), byTurn(signIn, refund(), refund()), {
      input: 'Hi.',
      run: { thread },
    });
    const expected = [...'abcdz'].flatMap((name) => [
      'signedIn',
      'action.refund',
      `paid ${name}`,
      'action.refund',
      `paid ${name}`,
      `end ${name}`,
    ]);
    expect(most).toBe(1);
    expect(result.vars.flows[0].context.seen.toSorted()).toEqual(['Hi.', ...expected].sort());
  },
);

test("a child's flow gets the user's words and never its own input, and lasts in the thread", async () => {
  const { loop } = shop({ flow: diary, redact: (text) => text.replace('Ann', '[name]') });
  const front = parentOf(loop, ['Yes, the user has confirmed.']);
  const { say } = runtimeWith([ask, done, done]);
  const run = say(front, 'I am Ann.');
  const { waits } = await run.settled;
  run.steer('Wait.');
  await run.respond(waits[0].waitId, { text: 'No.' });
  await run.result;
  const { vars, flow } = await say(front, 'Bye.').result;
  expect(vars.flows[0].context.seen).toEqual(['I am [name].', 'Wait.', 'No.', 'Bye.']);
  expect(flow).toBeUndefined();
});

test("a child's flow gets nothing that the child's own guards refuse", async () => {
  const guards = [
    defineGuard({ name: 'rude', at: 'input', check: ({ input }) => (input === 'rude' ? op.Exit() : undefined) }),
  ];
  const { loop } = shop({ flow: diary, guards });
  expect((await play(parentOf(loop, ['rude']), [], { input: 'rude' })).result.vars.flows[0].context.seen).toEqual([]);
  const { run } = start(parentOf(loop, ['Help.']), [ask], { input: 'Hi.' });
  const { waits } = await run.settled;
  run.steer('rude');
  await run.respond(waits[0].waitId, { text: 'Yes.' });
  expect((await run.result).vars.flows[0].context.seen).toEqual(['Hi.', 'Yes.']);
});

test('a named action may start its own loop, which finds the flow moved', async () => {
  const { loop, paid } = shop({ onRefund: () => op.Spawn({ loop: 'support', input: 'Again.' }) });
  const { result } = await play(loop, [signIn, refund(1), refund(2), done, done]);
  expect([result.status, paid]).toEqual(['completed', [1]]);
});
