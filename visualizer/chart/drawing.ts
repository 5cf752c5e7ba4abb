// Lays the machine out. Its states and arrows come from the machine; only the seating is chosen here.
import { type Arrow, chartGraph, type Graph, type State } from './graph.js';
import { type Box, boxOf, type Cell, gapNear, lanesOf, type Point, sizeOf } from './grid.js';
import { Router } from './router.js';

export type DrawnState = State & Box;

export type DrawnArrow = Arrow & {
  readonly points: readonly Point[];
  readonly labelAt: Point;
  /** Drawn only once it is taken or asked for, which keeps the usual way through the chart plain to see. */
  readonly rare: boolean;
};

export type Drawing = {
  readonly width: number;
  readonly height: number;
  readonly states: readonly DrawnState[];
  readonly groups: readonly (Box & { readonly name: string })[];
  readonly arrows: readonly DrawnArrow[];
  readonly interrupts: readonly Arrow[];
};

/** A turn reads as a clockwise ring. A state that isn't named here takes a seat in a row below. */
const SEATING = [
  ['start', 'compact', 'retry'],
  ['init', 'prompt', 'llm', 'verify', 'approval'],
  ['spin', 'choosing', 'postIteration', 'handle', 'delegating'],
  ['reflection', 'perception', '', 'waiting', 'join'],
  ['verification', 'limits', 'finalize', 'stopping'],
  ['', 'completed', 'failed', 'cancelled'],
];
const COLUMNS = Math.max(...SEATING.map((row) => row.length));
const GROUP_PADDING = 7;

export function drawChart({ states, arrows, interrupts }: Graph = chartGraph()): Drawing {
  const cells = seat(states);
  const last = { column: COLUMNS - 1, row: Math.max(...[...cells.values()].map(({ row }) => row)) };
  const drawn = new Map(states.map((state) => [state.name, { ...state, ...boxOf(cells.get(state.name) as Cell) }]));
  const router = new Router(lanesOf(last), [...drawn.values()]);
  const distanceOf = ({ from, to }: Arrow): number => {
    const [a, b] = [cells.get(from), cells.get(to)] as [Cell, Cell];
    return Math.abs(a.column - b.column) + Math.abs(a.row - b.row);
  };

  const planned = arrows
    .map((arrow) => {
      const [from, to] = [drawn.get(arrow.from), drawn.get(arrow.to)] as [DrawnState, DrawnState];
      return { arrow, from, to, rare: isRare(arrow, from, to, distanceOf(arrow)) };
    })
    .sort((a, b) => Number(a.rare) - Number(b.rare) || distanceOf(a.arrow) - distanceOf(b.arrow));

  const routed: DrawnArrow[] = [];
  for (const { arrow, from, to, rare } of planned) {
    // Opposite arrows are one line with two heads.
    const opposite = routed.find((other) => other.from === arrow.to && other.to === arrow.from);
    const points =
      from === to ? selfLoopOf(from) : (opposite?.points.toReversed() ?? router.route({ from, to }, !rare));
    routed.push({ ...arrow, points, labelAt: labelPlaceOf(points), rare });
  }
  const boxes = [...drawn.values()];
  return { ...sizeOf(last), states: boxes, groups: groupsOf(boxes), arrows: routed, interrupts };
}

function seat(states: readonly State[]): Map<string, Cell> {
  let extra = 0;
  return new Map(
    states.map(({ name }) => {
      const row = SEATING.findIndex((names) => names.includes(name));
      if (row >= 0) return [name, { row, column: SEATING[row]?.indexOf(name) ?? 0 }];
      return [name, { row: SEATING.length + Math.floor(extra / COLUMNS), column: extra++ % COLUMNS }];
    }),
  );
}

/** Every arrow between neighbours is always drawn, and so are those by which most runs go on or end. */
function isRare({ triggers }: Arrow, from: State, to: State, distance: number): boolean {
  if (from === to || triggers.every(({ guard }) => guard === 'isBeforeFirstTurn')) return true;
  if (from.group !== undefined && from.group === to.group) return false;
  const isUsual = triggers.some(({ event, guard }) => event === 'op.Continue' || guard === 'hasOutcome');
  return distance > 2 && !isUsual;
}

function selfLoopOf({ x, y, width, height }: Box): Point[] {
  const [right, bottom] = [x + width, y + height];
  return [
    [right - 12, bottom],
    [right - 12, bottom + 10],
    [right + 12, bottom + 10],
    [right + 12, bottom - 9],
    [right, bottom - 9],
  ];
}

/** A label is wider than the gap between two states, so it goes in the gap between rows nearest to the arrow's head. */
function labelPlaceOf(points: readonly Point[]): Point {
  const [[x1, y1], [x2, y2]] = points.slice(-2) as [Point, Point];
  const towardsTail = (tail: number, head: number): number => head + Math.sign(tail - head) * 16;
  return [towardsTail(x1, x2), gapNear(towardsTail(y1, y2))];
}

function groupsOf(states: readonly DrawnState[]): Drawing['groups'] {
  return [...new Set(states.flatMap(({ group }) => group ?? []))].map((name) => {
    const members = states.filter(({ group }) => group === name);
    const x = Math.min(...members.map((box) => box.x)) - GROUP_PADDING;
    const y = Math.min(...members.map((box) => box.y)) - GROUP_PADDING;
    const width = Math.max(...members.map((box) => box.x + box.width)) + GROUP_PADDING - x;
    const height = Math.max(...members.map((box) => box.y + box.height)) + GROUP_PADDING - y;
    return { name, x, y, width, height };
  });
}
