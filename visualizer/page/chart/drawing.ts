// Lays a graph out with ELK.
import elkjs, { type ElkExtendedEdge, type ElkNode } from 'elkjs/lib/elk.bundled.js';
import { type Arrow, type Graph, type Hints, isGroup, labelOf, type State } from '../../chart/graph.js';

export type Point = readonly [x: number, y: number];

export type Box = { readonly x: number; readonly y: number; readonly width: number; readonly height: number };

export type DrawnState = State & Box;

export type DrawnArrow = Arrow & {
  readonly points: readonly Point[];
  readonly label?: Box & { readonly lines: readonly string[] };
  /** It takes no room, and goes straight over the rest once it is taken or asked for. */
  readonly rare: boolean;
};

export type Drawing = Pick<Graph, 'interrupts' | 'isParallel'> & {
  readonly dense: boolean;
  readonly width: number;
  readonly height: number;
  readonly states: readonly DrawnState[];
  readonly arrows: readonly DrawnArrow[];
};

const STATE = { minWidth: 52, height: 24, padding: 14, charWidth: 7.4 };
/** A guard, or a state of an app's machine, may have a note under its name. */
const WITH_NOTE = { minWidth: 84, height: 32 };
const LABEL = { height: 14, charWidth: 6.4, maxChars: 36, maxLines: 6 };

// ELK reads these from each group, and not from the root alone.
const OPTIONS = {
  'elk.algorithm': 'layered',
  'elk.direction': 'DOWN',
  'elk.hierarchyHandling': 'INCLUDE_CHILDREN',
  'elk.json.edgeCoords': 'ROOT',
  'elk.json.shapeCoords': 'ROOT',
  'elk.layered.cycleBreaking.strategy': 'DEPTH_FIRST',
  'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
  'elk.layered.spacing.edgeEdgeBetweenLayers': '4',
  'elk.layered.spacing.edgeNodeBetweenLayers': '6',
  'elk.layered.spacing.nodeNodeBetweenLayers': '12',
  'elk.spacing.edgeEdge': '5',
  'elk.spacing.edgeNode': '7',
  'elk.spacing.nodeNode': '9',
};

// Its types describe an ES module, and its code is CommonJS.
const elk = new (elkjs as unknown as typeof elkjs.default)();

export async function draw(whole: Graph, hints?: Hints): Promise<Drawing> {
  const graph = hints ? hints.unboxed.reduce(withoutGroup, whole) : whole;
  const edges = new Map<string, ElkExtendedEdge>();
  const plans = graph.arrows.map((arrow) => {
    if (hints?.isRare(arrow)) return { arrow };
    const isShared = hints && edges.has(JSON.stringify([arrow.to, arrow.from]));
    const reversed = isShared || hints?.isUpward(arrow);
    const [source, target] = reversed ? [arrow.to, arrow.from] : [arrow.from, arrow.to];
    const id = JSON.stringify([source, target]);
    edges.set(id, { id, sources: [source], targets: [target], labels: hints ? [] : labelsOf(arrow) });
    return { arrow, id, reversed };
  });
  const root: ElkNode = await elk.layout({
    id: '',
    layoutOptions: OPTIONS,
    children: nodesOf(graph, undefined, hints),
    edges: [...edges.values()],
  });

  const flat = ({ children = [] }: ElkNode): ElkNode[] => children.flatMap((child) => [child, ...flat(child)]);
  const boxes = new Map(flat(root).map((node) => [node.id, boxOf(node)]));
  const routes = new Map(root.edges?.map((edge) => [edge.id, edge]));
  const arrows = plans.map(({ arrow, id, reversed }): DrawnArrow => {
    const { sections = [], labels: [label] = [] } = routes.get(id ?? '') ?? {};
    const route = sections
      .flatMap(({ startPoint, bendPoints = [], endPoint }) => [startPoint, ...bendPoints, endPoint])
      .map(({ x, y }): Point => [x, y]);
    if (route.length === 0)
      return { ...arrow, points: shortcutOf(boxes.get(arrow.from) as Box, boxes.get(arrow.to) as Box), rare: !id };
    const points = reversed ? route.toReversed() : route;
    return { ...arrow, points, label: label && { ...boxOf(label), lines: label.text?.split('\n') ?? [] }, rare: false };
  });
  const states = graph.states.map((state) => ({ ...state, ...(boxes.get(state.id) as Box) }));
  return { ...graph, dense: Boolean(hints), width: root.width ?? 0, height: root.height ?? 0, states, arrows };
}

function withoutGroup(graph: Graph, group: string): Graph {
  const states = graph.states.filter(({ id }) => id !== group);
  return {
    ...graph,
    states: states.map((state) => (state.parent === group ? { ...state, parent: undefined, initial: false } : state)),
  };
}

function nodesOf(graph: Graph, parent: string | undefined, hints: Hints | undefined): ElkNode[] {
  const headroom = hints ? 8 : 26;
  const children = graph.states.filter((state) => state.parent === parent);
  // The search for cycles begins at the first node.
  return children
    .toSorted((a, b) => Number(b.initial) - Number(a.initial))
    .map((state) => {
      const { minWidth, height } =
        hints && !parent && !isGroup(state) && !hints.noted.includes(state.id) ? STATE : WITH_NOTE;
      const width = Math.max(minWidth, Math.ceil(widthInChars(state.name) * STATE.charWidth) + STATE.padding);
      if (!isGroup(state)) return { id: state.id, width, height };
      const side = Math.max(8, (width - WITH_NOTE.minWidth) / 2 + 8);
      const layoutOptions = { ...OPTIONS, 'elk.padding': `[top=${headroom + 3},left=${side},bottom=8,right=${side}]` };
      return { id: state.id, width, height, layoutOptions, children: nodesOf(graph, state.id, hints) };
    });
}

function widthInChars(name: string): number {
  return name.length + (name.match(/[mwA-Z]/g)?.length ?? 0) / 2;
}

/** Each trigger has a line, so that an arrow with several stays narrow. */
function labelsOf(arrow: Arrow): ElkExtendedEdge['labels'] {
  const all = [...new Set(arrow.triggers.map((trigger) => labelOf({ ...arrow, triggers: [trigger] })))].filter(Boolean);
  const kept = all.length > LABEL.maxLines ? [...all.slice(0, LABEL.maxLines - 1), '…'] : all;
  const lines = kept.map((line) => (line.length > LABEL.maxChars ? `${line.slice(0, LABEL.maxChars)}…` : line));
  const width = Math.max(...lines.map(({ length }) => length)) * LABEL.charWidth + 6;
  return lines.length > 0 ? [{ text: lines.join('\n'), width, height: lines.length * LABEL.height }] : [];
}

function boxOf({ x = 0, y = 0, width = 0, height = 0 }: Partial<Box>): Box {
  return { x, y, width, height };
}

/** From border to border, with no regard for what lies between. */
function shortcutOf(from: Box, to: Box): Point[] {
  const [right, bottom] = [from.x + from.width, from.y + from.height];
  if (from === to) {
    return [
      [right - 12, bottom],
      [right - 12, bottom + 8],
      [right + 10, bottom + 8],
      [right + 10, bottom - 9],
      [right, bottom - 9],
    ];
  }
  const centreOf = ({ x, y, width, height }: Box): Point => [x + width / 2, y + height / 2];
  const exitOf = (box: Box, [towardsX, towardsY]: Point): Point => {
    const [x, y] = centreOf(box);
    const share = Math.min(box.width / 2 / Math.abs(towardsX - x), box.height / 2 / Math.abs(towardsY - y));
    return [x + (towardsX - x) * share, y + (towardsY - y) * share];
  };
  return [exitOf(from, centreOf(to)), exitOf(to, centreOf(from))];
}
