// Where things may lie on the drawing: states in cells, and arrows on the lanes through and between them.
export type Point = readonly [x: number, y: number];

export type Cell = { readonly column: number; readonly row: number };

export type Box = { readonly x: number; readonly y: number; readonly width: number; readonly height: number };

const STATE = { width: 100, height: 36 };
const PITCH = { x: 136, y: 66 };
const MARGIN = { x: 22, y: 22 };

/** From a cell's centre: three lanes through its state, then three in the gap after it. */
const LANES = { x: [-26, 0, 26, 63, 68, 73], y: [-9, 0, 9, 29, 33, 37] };

export function boxOf({ column, row }: Cell): Box {
  return { x: MARGIN.x + column * PITCH.x, y: MARGIN.y + row * PITCH.y, ...STATE };
}

export function centreOf({ x, y, width, height }: Box): Point {
  return [x + width / 2, y + height / 2];
}

/** The lanes' coordinates along each axis, for a grid that ends with this cell. */
export function lanesOf(last: Cell): { xs: number[]; ys: number[] } {
  const [x, y] = centreOf(boxOf({ column: 0, row: 0 }));
  const along = (first: number, cells: number, pitch: number, offsets: readonly number[]): number[] =>
    Array.from({ length: cells + 1 }, (_, cell) => offsets.map((offset) => first + (cell - 1) * pitch + offset))
      .flat()
      .slice(offsets.length - 2, -1);
  return { xs: along(x, last.column + 1, PITCH.x, LANES.x), ys: along(y, last.row + 1, PITCH.y, LANES.y) };
}

export function sizeOf(last: Cell): { width: number; height: number } {
  const { x, y, width, height } = boxOf(last);
  return { width: x + width + MARGIN.x, height: y + height + MARGIN.y };
}

/** The middle of the gap between rows that is nearest to `y`, or just above it. */
export function gapNear(y: number): number {
  const first = MARGIN.y + (STATE.height + PITCH.y) / 2;
  return first + Math.max(0, Math.round((y - first - 1) / PITCH.y)) * PITCH.y;
}
