import { ANSWER_NODE, defineGuard, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';
import { allEvents, serve } from './cluster.js';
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
