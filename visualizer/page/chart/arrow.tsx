import { memo, type ReactNode } from 'react';
import type { DrawnArrow, Point } from './drawing.js';

const CORNER = 7;
const HEAD = { length: 6, halfWidth: 3.2 };

export type Emphasis = 'rest' | 'taken' | 'asked' | 'last';

export const Arrow = memo(function Arrow({ arrow, emphasis }: { arrow: DrawnArrow; emphasis: Emphasis }): ReactNode {
  const { points, label } = arrow;
  const [before, tip] = points.slice(-2) as [Point, Point];
  const base = towards(tip, before, HEAD.length);
  const spread = HEAD.halfWidth / HEAD.length;
  const [dx, dy] = [(tip[1] - base[1]) * spread, (base[0] - tip[0]) * spread];
  return (
    <g
      className="arrow"
      data-emphasis={emphasis}
      data-rare={arrow.rare || undefined}
      data-arrow={`${arrow.from} ${arrow.to}`}
    >
      <path d={rounded([...points.slice(0, -1), base])} />
      <polygon points={`${tip} ${base[0] + dx},${base[1] + dy} ${base[0] - dx},${base[1] - dy}`} />
      {label?.lines.map((line, index, { length }) => (
        <text key={index} x={label.x + label.width / 2} y={label.y + (label.height * (index + 1)) / length - 3}>
          {line}
        </text>
      ))}
    </g>
  );
});

const lengthOf = (a: Point, b: Point): number => Math.hypot(a[0] - b[0], a[1] - b[1]);

function towards(from: Point, to: Point, distance: number): Point {
  const share = distance / (lengthOf(from, to) || 1);
  return [from[0] + (to[0] - from[0]) * share, from[1] + (to[1] - from[1]) * share];
}

function rounded(points: readonly Point[]): string {
  return points
    .map((point, index) => {
      const [before, after] = [points[index - 1], points[index + 1]];
      if (!before || !after) return `${before ? 'L' : 'M'}${point}`;
      const radius = Math.min(CORNER, lengthOf(before, point) / 2, lengthOf(point, after) / 2);
      return `L${towards(point, before, radius)}Q${point} ${towards(point, after, radius)}`;
    })
    .join('');
}
