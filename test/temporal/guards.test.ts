import { ANSWER_NODE, defineGuard, maskSecrets, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';
import { allEvents, firstEvent, serve } from './cluster.js';
import { action, gate, loopWith } from './loops.mjs';

const noCards = defineGuard({
  name: 'no_cards',
  at: 'answer',
  check: ({ answer }) => (/\d{16}/.test(answer) ? op.Continue({ feedback: 'Leave it out.' }) : undefined),
});

test.each([undefined, 1])(
  "a worker's and a loop's guards, parallel calls, a handoff and `defer` (historyLength %s)",
  async (historyLength) => {
    const [both, deferred] = [gate(), []];
    let started = 0;
    const look = action(
      'look',
      async () => {
        if (++started === 2) both.open();
        await both.opened;
        return op.Continue({ feedback: 'Seen.' });
      },
      { parallel: true },
    );
    const counting = defineGuard({
      name: 'counting',
      at: 'action',
      state: 0,
      when: (ctx) => ctx.action === 'look',
      check: ({ state, setState }) => (state < 2 ? setState(state + 1) : op.Continue({ feedback: 'Enough.' })),
    });
    const child = loopWith({ name: 'child', actions: [look], guards: [counting] });
    const loop = loopWith({
      children: [child],
      init: () => op.Spawn({ loop: child, input: '', handoff: true }),
      finalize: ({ defer, outcome }) =>
        defer(({ answer }) => deferred.push(answer)) ?? op.Exit({ answer: `${outcome.answer}!` }),
    });
    const model = scriptedModel([
      Array(3).fill({ action: 'look' }),
      { answer: '4111111111111111' },
      { answer: 'Fine' },
    ]);
    const run = await (await serve({ loops: [loop], model, guards: [noCards] }, { historyLength })).start(loop);
    const [events, result] = await Promise.all([allEvents(run), run.result]);

    expect([result.status, result.answer, deferred, started]).toEqual(['completed', 'Fine!', ['Fine!'], 2]);
    expect(model.prompts[1]).toMatch(/Seen[\s\S]*Seen[\s\S]*Enough/);
    const deltas = events.filter(({ type, nodeId }) => type === 'stream.delta' && nodeId === ANSWER_NODE);
    expect(deltas).toMatchObject([{ text: 'Fine!', depth: 0 }]);
    expect(events.filter(({ state }) => state === 'no_cards').map(({ depth }) => depth)).toEqual([1, 1, 0, 0]);
  },
);

test.each([undefined, 1])(
  "a child's question, steer and reply pass its parent's guards and redact, and a call passes the gate (historyLength %s)",
  async (historyLength) => {
    const [heard, verified] = [[], []];
    const door = defineGuard({
      name: 'door',
      at: 'input',
      check: ({ kind, input, vars }) => void heard.push([kind, input, vars.tier].join()),
    });
    const ask = action('ask', ({ iteration }) =>
      op.Wait({ question: iteration === 1 ? '4111111111111111?' : 'Which?' }),
    );
    const pay = action('pay', () => op.Continue({ feedback: 'Paid by f3a9c27b81d04e55.' }), {
      approval: true,
      verify: () => void verified.push('pay'),
    });
    const child = loopWith({ name: 'child', actions: [ask, pay] });
    const loop = loopWith({
      vars: { tier: 'gold' },
      children: [child],
      guards: [door, noCards],
      redact: maskSecrets,
      init: () => op.Spawn({ loop: child, input: 'Go.', handoff: true }),
    });
    const model = scriptedModel([{ action: 'ask' }, { action: 'ask' }, { action: 'pay' }, { answer: 'Fine.' }]);
    const run = await (await serve({ loops: [loop], model }, { historyLength })).start(loop, 'Hello.');
    const question = await firstEvent(run, ({ type }) => type === 'wait');
    await run.steer('Authorization: Bearer f3a9c27b81d04e55');
    await run.respond(question.waitId, { text: 'The blue one.' });
    await run.respond((await firstEvent(run, ({ type, kind }) => type === 'wait' && kind === 'approval')).waitId, {
      approved: true,
    });

    expect([(await run.result).answer, question.question, verified]).toEqual(['Fine.', 'Which?', ['pay', 'pay']]);
    expect(heard).toEqual([
      'message,Hello.,gold',
      'reply,The blue one.,gold',
      'steer,Authorization: Bearer [masked],gold',
    ]);
    expect(model.prompts.at(-1)).toContain('Paid by [masked].');
  },
);
