import { type Arrow, chartGraph } from './graph.js';

/** The loop's chart as a Mermaid state diagram. */
export function chartAsMermaid(): string {
  const { initial, states, arrows, interrupts } = chartGraph();
  const groups = new Set(states.flatMap(({ group }) => group ?? []));
  const lines = [
    `[*] --> ${initial}`,
    ...[...groups].flatMap((group) => [
      `state ${group} {`,
      ...states.filter((state) => state.group === group).map(({ name }) => `  ${name}`),
      '}',
    ]),
    ...arrows.map(lineOf),
    'state "any state" as anyState',
    ...interrupts.map((arrow) => lineOf({ ...arrow, from: 'anyState' })),
    ...states.filter(({ final }) => final).map(({ name }) => `${name} --> [*]`),
  ];
  return `stateDiagram-v2\n${lines.map((line) => `  ${line}\n`).join('')}`;
}

/** Events that share a guard are listed together. */
function lineOf({ from, to, triggers }: Arrow): string {
  const labels = [...new Set(triggers.map(({ guard }) => guard))].map((guard) => {
    const events = triggers.filter((trigger) => trigger.guard === guard).map(({ event }) => event);
    return [events.join(', '), guard && `[${guard}]`].filter(Boolean).join(' ');
  });
  const label = labels.filter(Boolean).join(', ');
  return `${from} --> ${to}${label && `: ${label}`}`;
}
