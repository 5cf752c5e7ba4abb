import type { ReactNode } from 'react';
import type { DrawnState } from '../../chart/drawing.js';
import { boot } from '../boot.js';
import { count, plural } from '../format.js';
import { toneOf } from '../tone.js';
import { OFF } from './guard-note.js';

type Props = {
  state: DrawnState;
  active: boolean;
  visits: number;
  note?: string;
  breaks: boolean;
  toggleBreak?: () => void;
  point(name: string | undefined): void;
};

export function State({ state, active, visits, note, breaks, toggleBreak, point }: Props): ReactNode {
  const { name, x, y, width, height, final } = state;
  const badge = count(visits);
  const badgeWidth = 9 + badge.length * 6;
  return (
    // biome-ignore lint/a11y/useSemanticElements: SVG has no button
    <g
      className="state"
      transform={`translate(${x} ${y})`}
      role="button"
      tabIndex={0}
      aria-label={`${name}, ${plural(visits, 'visit')}`}
      aria-pressed={breaks}
      aria-disabled={!toggleBreak}
      aria-current={active || undefined}
      data-state={name}
      data-tone={toneOf(name)}
      data-visited={visits > 0 || undefined}
      data-off={note === OFF || undefined}
      onClick={toggleBreak}
      onKeyDown={({ key }) => key === 'Enter' && toggleBreak?.()}
      onPointerEnter={() => point(name)}
      onPointerLeave={() => point(undefined)}
      onFocus={({ currentTarget }) => currentTarget.matches(':focus-visible') && point(name)}
      onBlur={() => point(undefined)}
    >
      <title>{`${exitsOf(name)}${toggleBreak ? `\n\nClick to ${breaks ? 'remove the breakpoint' : 'break here'}.` : ''}`}</title>
      <rect className="halo" x={-4} y={-4} width={width + 8} height={height + 8} rx={final ? height / 2 + 4 : 12} />
      <rect className="body" width={width} height={height} rx={final ? height / 2 : 8} />
      <text className="name" x={width / 2} y={note ? 15.5 : 22.5}>
        {name}
      </text>
      {note && (
        <text className="note" x={width / 2} y={29}>
          {note}
        </text>
      )}
      {visits > 0 && !final && (
        <g className="visits" transform={`translate(${width - 3 - badgeWidth} -9)`}>
          <rect width={badgeWidth} height={15} rx={7.5} />
          <text x={badgeWidth / 2} y={11}>
            {badge}
          </text>
        </g>
      )}
      {toggleBreak && <circle className="breakpoint" cx={1} cy={1} r={5.5} />}
    </g>
  );
}

function exitsOf(name: string): string {
  const lines = boot.drawing.arrows
    .filter(({ from }) => from === name)
    .flatMap(({ to, triggers }) => triggers.map(({ event, guard }) => `${event}${guard ? ` [${guard}]` : ''} → ${to}`));
  return [name, ...lines.map((line) => line.trim())].join('\n');
}
