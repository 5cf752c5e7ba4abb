// A flow as a box in a Mermaid state diagram.
import type { FlowOutline } from '../../src/define/flow/outline.js';
import { ANY_STATE, toFlowGraph } from './flow-graph.js';
import { isGroup, labelOf, type State } from './graph.js';

/** Gives the diagram's lines. States go by number, since a flow's names may be any text, or those of the loop's states. */
export function drawFlow(outline: FlowOutline): string[] {
  const { states, arrows } = toFlowGraph(outline);
  const drawBox = (name: string, parent: string | undefined, isParallel: boolean): string[] => {
    const inside = states.filter((state) => state.parent === parent);
    const lines = inside.flatMap((state, index) => [...(isParallel && index > 0 ? ['--'] : []), ...drawState(state)]);
    return [`state ${name} {`, ...lines.map((line) => `  ${line}`), '}'];
  };
  const drawState = (state: State): string[] => {
    const { id, kind, initial } = state;
    return [
      declare(`flow_${id}`, kind === 'history' ? `${state.name} (history)` : state.name, state.description),
      ...(isGroup(state) ? drawBox(`flow_${id}`, id, kind === 'parallel') : []),
      ...(initial ? [`[*] --> flow_${id}`] : []),
      ...(kind === 'final' ? [`flow_${id} --> [*]`] : []),
    ];
  };
  const root = outline[Number(ANY_STATE)];
  return [
    declare('the_flow', 'flow', root?.description),
    ...drawBox('the_flow', undefined, root?.kind === 'parallel'),
    ...arrows.map((arrow) =>
      [`flow_${arrow.from} --> flow_${arrow.to}`, escapeText(labelOf(arrow))].filter(Boolean).join(': '),
    ),
  ];
}

function declare(id: string, name: string, description: string | undefined): string {
  return `state "${escapeText(name) || '#32;'}${description ? `<br>${escapeText(description)}` : ''}" as ${id}`;
}

/** Writes whatever Mermaid, Markdown or HTML would read as syntax by its entity code. */
function escapeText(text: string): string {
  return text
    .replace(/\s+/g, ' ')
    .trim()
    .replace(
      // Mermaid takes "direction LR" for a statement wherever it stands in a line.
      /[^\p{L}\p{N} .,_?'/[\]-]|(?<![\p{L}\p{N}])_|\[(?=\[)|^-|(?<=^\d+)\.|(?<=direction) /giu,
      (character) => `#${character.codePointAt(0)};`,
    );
}
