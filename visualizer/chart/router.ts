// Finds each arrow's way along the lanes: short, with few bends, and clear of the arrows laid before it.
import { type Box, centreOf, type Point } from './grid.js';

const COST = { bend: 40, offCentre: 24, crossing: 14, overlap: 400 };
const HEADINGS = [
  [1, 0],
  [0, 1],
  [-1, 0],
  [0, -1],
] as const;

type Ends = { readonly from: Box; readonly to: Box };
type Laid = Ends & { readonly heading: number };
type Walk = { readonly i: number; readonly j: number; readonly heading: number; readonly back?: Walk };

export class Router {
  readonly #xs: readonly number[];
  readonly #ys: readonly number[];
  /** By crossing of two lanes: the state that covers it, and the arrows that pass it. */
  readonly #covered: (Box | undefined)[];
  readonly #laid: Laid[][];

  constructor({ xs, ys }: { xs: readonly number[]; ys: readonly number[] }, boxes: readonly Box[]) {
    this.#xs = xs;
    this.#ys = ys;
    this.#covered = ys.flatMap((y) =>
      xs.map((x) => boxes.find((box) => x > box.x && x < box.x + box.width && y > box.y && y < box.y + box.height)),
    );
    this.#laid = this.#covered.map(() => []);
  }

  /** The corners of the way, from border to border. With `keepClear`, later arrows avoid it. */
  route(ends: Ends, keepClear: boolean): Point[] {
    const walks: Walk[] = [];
    for (let walk: Walk | undefined = this.#search(ends); walk; walk = walk.back) walks.unshift(walk);
    if (keepClear) for (const walk of walks) this.#laid[this.#keyOf(walk)]?.push({ ...ends, heading: walk.heading });

    const [first, last] = [walks[0], walks.at(-1)] as [Walk, Walk];
    const corners = walks.filter((walk, index) => walk !== last && walks[index + 1]?.heading !== walk.heading);
    return [
      onBorder(ends.from, this.#pointOf(first), first.heading),
      ...corners.map((walk) => this.#pointOf(walk)),
      onBorder(ends.to, this.#pointOf(last), (last.heading + 2) % 4),
    ];
  }

  /** Dijkstra's search. Costs are small whole numbers, so the queue is a list by cost. */
  #search(ends: Ends): Walk {
    const queue: Walk[][] = [];
    const add = (cost: number, walk: Walk): void => {
      queue[cost] ??= [];
      queue[cost].push(walk);
    };
    for (const [key, box] of this.#covered.entries()) {
      if (box !== ends.from) continue;
      for (const heading of HEADINGS.keys()) {
        const walk = { i: key % this.#xs.length, j: Math.floor(key / this.#xs.length), heading };
        add(this.#portCost(walk, box), walk);
      }
    }
    const seen = new Set<number>();
    for (let cost = 0; cost < queue.length; cost++) {
      for (const walk of queue[cost] ?? []) {
        const id = this.#keyOf(walk) * 4 + walk.heading;
        if (seen.has(id)) continue;
        seen.add(id);
        if (this.#covered[this.#keyOf(walk)] === ends.to) return walk;
        for (const turn of walk.back ? [0, 1, 3] : [0]) {
          const heading = (walk.heading + turn) % 4;
          const [di, dj] = HEADINGS[heading] as Point;
          const next = { i: walk.i + di, j: walk.j + dj, heading, back: walk };
          const price = this.#priceOf(walk, next, ends);
          if (price !== undefined) add(cost + price, next);
        }
      }
    }
    throw new Error('The states leave no way for an arrow.');
  }

  #priceOf(walk: Walk, next: Walk, { from, to }: Ends): number | undefined {
    if (this.#xs[next.i] === undefined || this.#ys[next.j] === undefined) return undefined;
    const box = this.#covered[this.#keyOf(next)];
    if (box && box !== to) return undefined;
    const [[x, y], [nextX, nextY]] = [this.#pointOf(walk), this.#pointOf(next)];
    let price = Math.abs(nextX - x) + Math.abs(nextY - y) + (walk.heading === next.heading ? 0 : COST.bend);
    let shared = false;
    for (const other of this.#laid[this.#keyOf(next)] ?? []) {
      // Arrows with an end in common may share a line, as branches of one trunk.
      const related = other.from === from || other.to === to;
      if (related && other.heading === next.heading) shared = true;
      else if (other.heading % 2 === next.heading % 2) price += COST.overlap;
      else if (!related) price += COST.crossing;
    }
    return Math.ceil(shared ? price * 0.9 : price) + (box ? this.#portCost(next, box) : 0);
  }

  #portCost(walk: Walk, box: Box): number {
    const across = walk.heading % 2 === 0 ? 1 : 0;
    return this.#pointOf(walk)[across] === centreOf(box)[across] ? 0 : COST.offCentre;
  }

  #keyOf({ i, j }: Walk): number {
    return j * this.#xs.length + i;
  }

  #pointOf({ i, j }: Walk): Point {
    return [this.#xs[i] as number, this.#ys[j] as number];
  }
}

function onBorder(box: Box, [x, y]: Point, heading: number): Point {
  const sides: Point[] = [
    [box.x + box.width, y],
    [x, box.y + box.height],
    [box.x, y],
    [x, box.y],
  ];
  return sides[heading] as Point;
}
