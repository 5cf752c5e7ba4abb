import { loopChart } from 'loopchart';
import { chartAsJson, chartAsMermaid } from 'loopchart/visualizer';
import { describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { drawChart } from '../../visualizer/chart/drawing.js';
import { chartGraph } from '../../visualizer/chart/graph.js';

const nodesOf = (node) => [node, ...Object.values(node.states).flatMap(nodesOf)];
const transitionsOf = (node) => [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
const leaves = nodesOf(loopChart.root).filter(({ type }) => type !== 'compound');
const moves = leaves.flatMap((node) =>
  transitionsOf(node)
    .filter(({ target, eventType }) => target && eventType !== 'run.restored')
    .map(({ target: [to], eventType }) => ({ from: node.key, to: to.config.initial ?? to.key, event: eventType })),
);

function expectSound({ states, arrows, width, height }) {
  const within = ([x, y], box, slack) =>
    x > box.x - slack && x < box.x + box.width + slack && y > box.y - slack && y < box.y + box.height + slack;
  const named = (name) => states.find((state) => state.name === name);
  expect(new Set(states.map(({ x, y }) => `${x} ${y}`)).size).toBe(states.length);
  for (const { from, to, points } of arrows) {
    expect(within(points[0], named(from), 1) && within(points.at(-1), named(to), 1), `${from} → ${to}`).toBe(true);
    for (const [index, [x, y]] of points.slice(1).entries()) {
      const [lastX, lastY] = points[index];
      expect(x === lastX || y === lastY).toBe(true);
      expect(within([x, y], { x: 0, y: 0, width, height }, 0)).toBe(true);
      const crossed = states.filter(
        (box) =>
          Math.max(x, lastX) > box.x &&
          Math.min(x, lastX) < box.x + box.width &&
          Math.max(y, lastY) > box.y &&
          Math.min(y, lastY) < box.y + box.height,
      );
      expect(crossed, `${from} → ${to}`).toEqual([]);
    }
  }
}

describe('the drawing', () => {
  it("has the machine's every state and transition, and no other", () => {
    const { states, arrows } = drawChart();
    expect(states.map(({ name }) => name)).toEqual(leaves.map(({ key }) => key));
    const drawn = arrows.flatMap(({ from, to, triggers }) => triggers.map(({ event }) => ({ from, to, event })));
    expect(drawn.map(JSON.stringify).sort()).toEqual(moves.map(JSON.stringify).sort());
  });

  it('runs each arrow from its state to its target, through no state', () => expectSound(drawChart()));

  it('finds room for states that the machine gains', () => {
    const graph = chartGraph();
    const names = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
    const drawing = drawChart({
      ...graph,
      states: [...graph.states, ...names.map((name) => ({ name, final: false }))],
      arrows: [...graph.arrows, ...names.map((to) => ({ from: 'handle', to, triggers: [{ event: to }] }))],
    });
    expect(drawing.states).toHaveLength(leaves.length + names.length);
    expectSound(drawing);
  });
});

describe('exports', () => {
  it('gives Mermaid with every transition and its guard', () => {
    const lines = chartAsMermaid()
      .split('\n')
      .map((line) => line.trim());
    expect(lines[0]).toBe('stateDiagram-v2');
    for (const { from, to, event } of moves)
      expect(lines.find((line) => line.split(':')[0] === `${from} --> ${to}`)).toContain(event);
    expect(lines).toContain('choosing --> spin: [looksLikeSpin]');
    expect(lines).toContain('verify --> approval: action.* [needsApproval]');
  });

  it('gives JSON from which XState builds the same chart', () => {
    const shapeOf = ({ root }) =>
      nodesOf(root).map((node) => ({
        id: node.id,
        invokes: node.invoke.map(({ src }) => src),
        transitions: transitionsOf(node).map(({ eventType, guard, target }) => [eventType, guard, target?.[0].id]),
      }));
    expect(shapeOf(createMachine(JSON.parse(chartAsJson())))).toEqual(shapeOf(loopChart));
  });
});
