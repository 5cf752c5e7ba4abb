import type { AnyLoop } from '../../src/define/context.js';
import { getLoopSpec } from '../../src/define/loop.js';
import { chartOf, loopChart } from '../../src/run/chart-of.js';
import { drawFlow } from './flow-mermaid.js';
import { type Arrow, isGroup, labelOf, type State } from './graph.js';
import { loopGraph } from './loop-graph.js';

/**
 * Returns a loop's chart and its flow as one Mermaid state diagram. With no loop, it draws the chart that has every
 * built-in guard.
 */
export function chartAsMermaid(loop?: AnyLoop<unknown, unknown, unknown>): string {
  const { states, arrows, interrupts } = loopGraph(loop ? chartOf(loop) : loopChart);
  // Mermaid's names are global, and take fewer characters than a guard's name may have.
  const names = new Map<string, string>();
  for (const { id, name } of states) {
    let unique = name.replace(/\?$/, '').replace(/\W/g, '_');
    while ([...names.values()].includes(unique)) unique += '_';
    names.set(id, unique);
  }
  const declared = ({ id, name }: State): string =>
    names.get(id) === name ? name : `state "${name}" as ${names.get(id)}`;
  const lineOf = (arrow: Arrow): string =>
    [`${names.get(arrow.from) ?? 'anyState'} --> ${names.get(arrow.to)}`, labelOf(arrow)].filter(Boolean).join(': ');
  const inside = (group: string | undefined): string[] =>
    states
      .filter(({ parent }) => parent === group)
      .flatMap((state) => {
        if (!isGroup(state)) return group === undefined ? [] : declared(state);
        const named = names.get(state.id) === state.name ? [] : [declared(state)];
        return [...named, `state ${names.get(state.id)} {`, ...inside(state.id).map((line) => `  ${line}`), '}'];
      });
  const flow = loop && getLoopSpec(loop).flow;
  const lines = [
    ...states.filter(({ initial, parent }) => initial && !parent).map(({ name }) => `[*] --> ${name}`),
    ...inside(undefined),
    ...arrows.map(lineOf),
    'state "any state" as anyState',
    ...interrupts.map(lineOf),
    ...states.filter(({ kind }) => kind === 'final').map(({ name }) => `${name} --> [*]`),
    ...(flow ? drawFlow(flow.outline) : []),
  ];
  return `stateDiagram-v2\n${lines.map((line) => `  ${line}\n`).join('')}`;
}
