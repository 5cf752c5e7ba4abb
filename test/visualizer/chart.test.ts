import { chartOf, defineGuard, defineLoop, loopChart } from 'loopchart';
import { chartAsJson, chartAsMermaid } from 'loopchart/visualizer';
import { describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { hasWork } from '../../machines/loop/setup.js';
import { graphOf, isGroup } from '../../visualizer/chart/graph.js';
import { drawnLoopGraph, loopHints, rareGroupsIn } from '../../visualizer/chart/loop-graph.js';
import { draw } from '../../visualizer/page/chart/drawing.js';
import { orderMachine } from './order-machine.js';

const nodesOf = (node) => [node, ...Object.values(node.states).flatMap(nodesOf)];
const transitionsOf = (node) => [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
const entryOf = (node) => (node.type === 'compound' ? entryOf(node.initial.target[0]) : node);
const leaves = nodesOf(loopChart.root).filter(({ type }) => type !== 'compound');
const moves = leaves.flatMap((node) =>
  transitionsOf(node)
    .filter(({ target, eventType }) => target && eventType !== 'run.restored')
    .map(({ target: [to], eventType }) => ({ from: node, to: entryOf(to), event: eventType })),
);
const isPassedThrough = (node) => node.type === 'atomic' && !hasWork(node);
const endsOf = (node) =>
  isPassedThrough(node) ? moves.filter(({ from }) => from === node).flatMap(({ to }) => endsOf(to)) : [node];

const within = ([x, y], box, slack) =>
  x > box.x - slack && x < box.x + box.width + slack && y > box.y - slack && y < box.y + box.height + slack;
const overlap = (a, b) =>
  a.x + a.width > b.x + 1 && a.x < b.x + b.width - 1 && a.y + a.height > b.y + 1 && a.y < b.y + b.height - 1;

function expectSound({ states, arrows, width, height }) {
  const byId = (id) => states.find((state) => state.id === id);
  for (const state of states) {
    const { x, y, parent } = state;
    const around = byId(parent) ?? { x: 0, y: 0, width, height };
    expect(within([x, y], around, 0) && within([x + state.width, y + state.height], around, 0), state.id).toBe(true);
    expect(states.filter((other) => other.parent === parent && overlap(state, other))).toEqual([state]);
  }
  for (const { from, to, points, rare } of arrows) {
    expect(within(points[0], byId(from), 1) && within(points.at(-1), byId(to), 1), `${from} → ${to}`).toBe(true);
    for (const [index, [x, y]] of rare ? [] : points.slice(1).entries()) {
      const [lastX, lastY] = points[index];
      const line = {
        x: Math.min(x, lastX),
        y: Math.min(y, lastY),
        width: Math.abs(x - lastX),
        height: Math.abs(y - lastY),
      };
      expect(
        states.filter((state) => !isGroup(state) && overlap(line, state)),
        `${from} → ${to}`,
      ).toEqual([]);
    }
  }
}

const drawLoop = (chart) => draw(drawnLoopGraph(chart), loopHints(drawnLoopGraph(chart)));

describe('the drawing', () => {
  it('has every state that does work and every way between them, and no other', async () => {
    const { states, arrows } = await drawLoop(loopChart);
    const working = leaves.filter((node) => !isPassedThrough(node));
    expect(states.filter((state) => !isGroup(state)).map(({ id }) => id)).toEqual(working.map(({ id }) => id));
    const drawn = arrows.flatMap(({ from, to, triggers }) => triggers.map(({ event }) => `${from} ${event} ${to}`));
    const ways = moves
      .filter(({ from }) => working.includes(from))
      .flatMap(({ from, to, event }) => endsOf(to).map(({ id }) => `${from.id} ${event} ${id}`));
    expect(new Set(drawn)).toEqual(new Set(ways));
  });

  it('reads as the lifecycle from top to bottom', async () => {
    const { states } = await drawLoop(loopChart);
    const lifecycle = ['start', 'init', 'prompt', 'llm', 'verify', 'handle', 'postIteration', 'finalize', 'completed'];
    const heights = lifecycle.map((id) => states.find((state) => state.id === id).y);
    expect(heights).toEqual([...new Set(heights)].sort((a, b) => a - b));
  });

  it('runs each arrow from its state to its target, through no state', async () =>
    expectSound(await drawLoop(loopChart)));

  it('folds a rare group of guards away until a run has entered it', async () => {
    const guards = [defineGuard({ name: 'polite', at: 'answer', check() {} })];
    const chart = chartOf(defineLoop({ name: 'guarded', instruction: 'Answer.', guards }));
    const guardsIn = ({ states }) => states.flatMap(({ id, name }) => (name === 'polite' ? id : []));
    expect(guardsIn(drawnLoopGraph(chart))).toEqual(['answer:polite']);
    const graph = drawnLoopGraph(chart, rareGroupsIn(['prompt', 'question:polite']));
    expect(guardsIn(graph)).toEqual(['question:polite', 'answer:polite']);
    expectSound(await draw(graph, loopHints(graph)));
  });

  it("finds room for users' guards", async () => {
    const guards = ['input', 'action', 'answer', 'turn'].map((at) =>
      defineGuard({ name: `a_long_name_at_${at}`, at, check() {} }),
    );
    const drawing = await drawLoop(chartOf(defineLoop({ name: 'guarded', instruction: 'Answer.', guards })));
    expect(drawing.states.map(({ name }) => name)).toEqual(expect.arrayContaining(guards.map(({ name }) => name)));
    expectSound(drawing);
    expect(drawing.height).toBeLessThan((await drawLoop(loopChart)).height * 1.4);
  });

  it('lays out nested, parallel and history states, with their events', async () => {
    const drawing = await draw(graphOf(orderMachine()));
    expectSound(drawing);
    expect(drawing.states.map(({ kind }) => kind)).toEqual(expect.arrayContaining(['parallel', 'history', 'final']));
    expect(drawing.arrows.flatMap(({ label }) => label?.lines)).toEqual(
      expect.arrayContaining(['PAID', 'after 60000', 'done']),
    );
  });

  it('lays out a machine with no states', async () => {
    expect((await draw(graphOf(createMachine({})))).states).toEqual([]);
  });
});

describe('exports', () => {
  it('gives Mermaid with every transition and its guard', () => {
    // The second state of a name has an underscore after it.
    const lines = chartAsMermaid()
      .replace(/_\b/g, '')
      .split('\n')
      .map((line) => line.trim());
    expect(lines[0]).toBe('stateDiagram-v2');
    const nameOf = ({ key }) => key.replace('?', '');
    for (const { from, to, event } of moves)
      expect(
        lines.filter((line) => line.split(':')[0] === `${nameOf(from)} --> ${nameOf(to)}`).join('\n') || undefined,
      ).toContain(event);
    expect(lines).toContain('due --> spin: due.spin');
    expect(lines).toContain('verify --> handle: action.* [isReadyToHandle]');
  });

  it('gives JSON from which XState builds the same chart', () => {
    const shapeOf = ({ root }) =>
      nodesOf(root).map((node) => ({
        id: node.id,
        work: [node.entry, node.exit],
        transitions: transitionsOf(node).map(({ eventType, guard, target }) => [eventType, guard, target?.[0].id]),
      }));
    expect(shapeOf(createMachine(JSON.parse(chartAsJson())))).toEqual(shapeOf(loopChart));
  });
});
