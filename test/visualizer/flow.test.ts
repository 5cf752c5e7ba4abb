import { memoryStore, op } from 'loopchart';
import { chartAsMermaid } from 'loopchart/visualizer';
import { describe, expect, it } from 'vitest';
import { assign, createMachine, raise } from 'xstate';
import { outlineMachine } from '../../src/define/flow/outline.js';
import { findActive, findRefusers, findWay, toFlowGraph } from '../../visualizer/chart/flow-graph.js';
import { attemptsOf } from '../../visualizer/page/replay/attempts.js';
import { callsOf } from '../../visualizer/page/replay/calls.js';
import { compare } from '../../visualizer/page/replay/comparison.js';
import { Replay } from '../../visualizer/page/replay/replay.js';
import { loopWith, play } from '../engine/harness.js';
import { diary, done, refund, shop, signIn } from '../flows/desk.js';

const checkout = createMachine({
  initial: 'open',
  on: { lock: '.locked' },
  states: {
    open: {
      type: 'parallel',
      onDone: 'checking',
      states: {
        payment: {
          initial: 'due',
          states: { due: { on: { paid: 'made' } }, made: { type: 'final' }, owed: { on: { 'action.refund': {} } } },
        },
        address: { initial: 'missing', states: { missing: { on: { given: 'known' } }, known: { type: 'final' } } },
        last: { type: 'history', history: 'deep' },
      },
    },
    checking: { always: [{ guard: () => false, target: 'locked' }, 'packing'] },
    packing: { entry: raise({ type: 'packed' }), on: { packed: 'sent' } },
    sent: { on: { 'action.*': { actions: assign({}) } } },
    locked: { on: { unlock: 'open.last' } },
  },
});

describe("a flow's graph", () => {
  const graph = toFlowGraph(outlineMachine(checkout));
  const nameOf = (id) => graph.states.find((state) => state.id === id).name;
  const open = (payment, address) => ({ open: { payment, address } });

  it.each([
    ['paid', open('due', 'missing'), open('made', 'missing'), ['due made']],
    ['lock', open('due', 'missing'), 'locked', ['any state locked']],
    ['unlock', 'locked', open('made', 'missing'), ['locked last']],
    ['action.refund', 'sent', 'sent', ['sent sent']],
    ['given', open('made', 'missing'), 'sent', ['missing known', 'open checking', 'checking packing', 'packing sent']],
  ])('finds the arrows that "%s" took', (event, from, value, arrows) => {
    expect(findWay(graph, { event, from, value }).map(({ from, to }) => `${nameOf(from)} ${nameOf(to)}`)).toEqual(
      arrows,
    );
  });

  it('marks a refusal in the parallel region that speaks of the action', () => {
    expect(findRefusers(graph, open('due', 'missing'), 'refund').map(({ name }) => name)).toEqual(['due']);
  });

  it('draws a flow with no states as one, and finds none for a state that is gone', () => {
    expect(findActive(toFlowGraph(outlineMachine(diary)), {}).map(({ name }) => name)).toEqual(['any state']);
    expect(findActive(graph, 'gone')).toEqual([]);
  });
});

describe('a replay of a flow', () => {
  async function replayOf(loop, turns) {
    const store = memoryStore();
    await play(loop, turns, { runtime: { store }, run: { id: 'r' } });
    return new Replay().append((await store.read('r')).steps);
  }

  it('tells a refused reply, and a refused later call, from a rejected one', async () => {
    const turns = [refund(), { action: 'nothing' }, signIn, [refund(1), refund(2)], done];
    const replay = await replayOf(shop().loop, turns);
    expect(attemptsOf(replay.turns[1]).map(({ refusal }) => refusal?.name)).toEqual(['refund', undefined, undefined]);
    expect(callsOf(replay.turns[2]).map(({ verdict }) => verdict)).toEqual(['accepted', 'refused']);
  });

  it('shares one flow between the children of a loop', async () => {
    const { loop } = shop();
    const init = () => op.Spawn(Array(2).fill({ loop, input: 'Go.' }));
    const parent = loopWith({ children: [loop], init, join: () => op.Exit() });
    const { flows } = await replayOf(parent, ({ purpose }) => (purpose.iteration === 1 ? signIn : done));
    expect(flows.outlined.map(({ loop, moves, states }) => [loop, moves.length, states.at(-1).value])).toEqual([
      ['support', 1, 'known'],
    ]);
  });

  it('finds that two runs differ in a refused call alone', async () => {
    const { loop } = shop();
    const { pairs } = compare([await replayOf(loop, [signIn, done]), await replayOf(loop, [refund(), signIn, done])]);
    expect(pairs[0].differs).toEqual(['flow']);
  });
});

describe('a flow in Mermaid', () => {
  it("follows the loop's chart, with its regions, descriptions and guards", () => {
    const text = chartAsMermaid(shop().loop);
    expect(text).toContain('[*] --> start');
    expect(text).toContain('state "anonymous<br>Find out who the customer is." as flow_1\n    [*] --> flow_1');
    expect(text).toContain('flow_2 --> flow_3: action.refund [guard]');
    expect(chartAsMermaid(shop({ flow: checkout }).loop)).toMatch(/^ +--\n +state "address"/m);
    expect(chartAsMermaid(shop({ flow: checkout }).loop)).toContain('flow_5 --> flow_5: action.refund [forbidden]');
    expect(chartAsMermaid(shop({ flow: undefined }).loop)).not.toContain('the_flow');
  });

  it('keeps names and descriptions text', () => {
    const odd = '"}\n<b>%%{init}%% direction LR; a --> b\u001b';
    const flow = createMachine({ initial: odd, states: { [odd]: { description: odd, on: { [odd]: odd } } } });
    const escaped = '#34;#125; #60;b#62;#37;#37;#123;init#125;#37;#37; direction#32;LR#59; a --#62; b#27;';
    const text = chartAsMermaid(shop({ flow }).loop);
    expect(text).toContain(`state "${escaped}<br>${escaped}" as flow_1\n`);
    expect(text).toContain(`flow_1 --> flow_1: ${escaped}\n`);
  });
});
