import { memo, type ReactNode } from 'react';
import type { DrawnArrow } from '../../chart/drawing.js';
import type { Point } from '../../chart/grid.js';

const CORNER = 7;
const HEAD = { length: 6.5, halfWidth: 3.5 };

export type Emphasis = 'rest' | 'taken' | 'asked' | 'last';

export const Arrow = memo(function Arrow({ arrow, emphasis }: { arrow: DrawnArrow; emphasis: Emphasis }): ReactNode {
  const { points } = arrow;
  const [before, tip] = points.slice(-2) as [Point, Point];
  const base = towards(tip, before, HEAD.length);
  const [dx, dy] = [Math.sign(tip[1] - before[1]) * HEAD.halfWidth, Math.sign(tip[0] - before[0]) * HEAD.halfWidth];
  return (
    <g className="arrow" data-emphasis={emphasis} data-arrow={`${arrow.from} ${arrow.to}`}>
      <path d={rounded([...points.slice(0, -1), base])} />
      <polygon points={`${tip} ${base[0] + dx},${base[1] + dy} ${base[0] - dx},${base[1] - dy}`} />
    </g>
  );
});

function towards([x, y]: Point, [toX, toY]: Point, distance: number): Point {
  return [x + Math.sign(toX - x) * distance, y + Math.sign(toY - y) * distance];
}

function rounded(points: readonly Point[]): string {
  const lengthOf = (a: Point, b: Point): number => Math.abs(a[0] - b[0]) + Math.abs(a[1] - b[1]);
  return points
    .map((point, index) => {
      const [before, after] = [points[index - 1], points[index + 1]];
      if (!before || !after) return `${before ? 'L' : 'M'}${point}`;
      const radius = Math.min(CORNER, lengthOf(before, point) / 2, lengthOf(point, after) / 2);
      return `L${towards(point, before, radius)}Q${point} ${towards(point, after, radius)}`;
    })
    .join('');
}
