// A drawing, with the place where its machine stands.
import { type ReactNode, type SVGProps, useState } from 'react';
import { eventName, isGroup } from '../../chart/graph.js';
import { Arrow, type Emphasis } from './arrow.js';
import type { Drawing, DrawnArrow, DrawnState } from './drawing.js';
import { State, type StateLook } from './state.js';

const LAYERS: readonly Emphasis[] = ['rest', 'taken', 'asked', 'last'];
const LABEL_CHAR_WIDTH = 6.7;
const MAX_LABEL_CHARS = 40;
/** Around the drawing, for badges and labels. */
const MARGIN = 6;

export type Trail = {
  readonly taken: ReadonlySet<DrawnArrow>;
  /** `arrows` is empty for the start, a resume, and an interrupt such as `cancel`. */
  readonly last?: { readonly cause: string; readonly to?: string; readonly arrows: readonly DrawnArrow[] };
};

type Props = { drawing: Drawing; trail: Trail; title: string; isLive: boolean; lookOf(state: DrawnState): StateLook };

export function Diagram({ drawing, trail, title, isLive, lookOf }: Props): ReactNode {
  const [pointed, point] = useState<string>();
  const [width, height] = [drawing.width + 2 * MARGIN, drawing.height + 2 * MARGIN];

  function emphasisOf(arrow: DrawnArrow): Emphasis | undefined {
    if (trail.last?.arrows.includes(arrow)) return 'last';
    if (arrow.from === pointed) return 'asked';
    if (trail.taken.has(arrow)) return 'taken';
    return arrow.rare ? undefined : 'rest';
  }

  function exitsOf({ id, name, description }: DrawnState): string {
    const nameOf = (to: string): string | undefined => drawing.states.find((state) => state.id === to)?.name;
    const lines = drawing.arrows
      .filter(({ from }) => from === id)
      .flatMap(({ to, triggers }) =>
        triggers.map(({ event, guard }) => `${eventName(event)}${guard ? ` [${guard}]` : ''} → ${nameOf(to)}`.trim()),
      );
    return [description ? `${name}: ${description}` : name, ...lines].join('\n');
  }

  return (
    <svg
      viewBox={`${-MARGIN} ${-MARGIN} ${width} ${height}`}
      width={width}
      height={height}
      data-live={isLive || undefined}
    >
      <title>{title}</title>
      {drawing.states.filter(isGroup).map((group) => {
        const { id, name, kind, x, y, width, height } = group;
        const { tone, active, note, click } = lookOf(group);
        const parent = drawing.states.find((state) => state.id === group.parent);
        const isRegion = parent ? parent.kind === 'parallel' : drawing.isParallel;
        const canOpen = click && !drawing.dense;
        return (
          <g
            key={id}
            className="group"
            data-group={name}
            data-tone={tone}
            data-region={isRegion || undefined}
            aria-current={active || undefined}
            {...(canOpen && asButton(name, click.act))}
          >
            {canOpen && <title>{`Click to ${click.does}.`}</title>}
            <rect x={x} y={y} width={width} height={height} rx={12} />
            <text x={x + 10} y={drawing.dense ? y - 4 : y + 17}>
              {name}
              {kind === 'parallel' && ' ∥'}
              {canOpen && ` ${note ?? ''}`}
            </text>
          </g>
        );
      })}
      {LAYERS.flatMap((emphasis) =>
        drawing.arrows
          .filter((arrow) => emphasisOf(arrow) === emphasis)
          .map((arrow) => <Arrow key={`${arrow.from} ${arrow.to}`} arrow={arrow} emphasis={emphasis} />),
      )}
      {drawing.states
        .filter((state) => !isGroup(state))
        .map((state) => (
          <State key={state.id} state={state} exits={exitsOf(state)} point={point} {...lookOf(state)} />
        ))}
      {trail.last && <EventLabel drawing={drawing} last={trail.last} />}
    </svg>
  );
}

function asButton(label: string, act: () => void): SVGProps<SVGGElement> {
  return {
    role: 'button',
    tabIndex: 0,
    'aria-label': label,
    onClick: act,
    onKeyDown: ({ key }) => key === 'Enter' && act(),
  };
}

function EventLabel({
  drawing,
  last: { cause, to },
}: {
  drawing: Drawing;
  last: NonNullable<Trail['last']>;
}): ReactNode {
  const state = drawing.states.find(({ id }) => id === to);
  if (!state || cause === 'xstate.init') return null;
  const text = cause.length > MAX_LABEL_CHARS ? `${cause.slice(0, MAX_LABEL_CHARS)}…` : cause;
  const width = text.length * LABEL_CHAR_WIDTH + 14;
  const left = Math.max(2, Math.min(drawing.width - width - 2, state.x + (state.width - width) / 2));
  return (
    <g className="event-label" transform={`translate(${left} ${state.y + state.height + 1})`}>
      <rect width={width} height={16} rx={5} />
      <text x={width / 2} y={11.8}>
        {text}
      </text>
    </g>
  );
}
