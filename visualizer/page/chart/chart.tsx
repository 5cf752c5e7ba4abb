import { type ReactNode, useState } from 'react';
import type { DrawnArrow } from '../../chart/drawing.js';
import { boot } from '../boot.js';
import { turnName } from '../format.js';
import { toneOf } from '../tone.js';
import type { View } from '../view.js';
import { Arrow, type Emphasis } from './arrow.js';
import { guardNote } from './guard-note.js';
import { State } from './state.js';
import { type Trail, trailOf } from './trail.js';

const LAYERS: readonly Emphasis[] = ['rest', 'taken', 'asked', 'last'];
const LABEL_CHAR_WIDTH = 6.7;
const LABEL_GAP = 8;
const MAX_LABEL_CHARS = 40;

const { drawing } = boot;
/** A run never rests in these, so it can't be held there. */
const fleeting = new Set(drawing.arrows.filter(({ triggers }) => triggers[0]?.event === '').map(({ from }) => from));

export function Chart({ view, breakpoints }: { view: View; breakpoints?: readonly string[] }): ReactNode {
  const { frame, context, cursor, control, send } = view;
  const { actor, number } = frame.turn;
  const [pointed, point] = useState<string>();
  const trail = trailOf(drawing, actor, cursor);
  const isHeld = !frame.next && control?.held.includes(actor.id);

  function emphasisOf(arrow: DrawnArrow): Emphasis | undefined {
    if (trail.last?.arrows.includes(arrow)) return 'last';
    if (arrow.from === pointed) return 'asked';
    if (trail.taken.has(arrow)) return 'taken';
    return arrow.rare ? undefined : 'rest';
  }

  return (
    <section className="chart" aria-label="Statechart" data-tone={toneOf(frame.step.phase)}>
      <header>
        <h2>{actor.loop}</h2>
        {number > 0 && <span className="faint">{turnName(number)}</span>}
        {isHeld && (
          <span className="pill" data-tone="wait">
            paused before {frame.step.phase}
          </span>
        )}
        <span className="hint">Point at a state for its exits{breakpoints && ', click to break there'}</span>
      </header>
      <svg viewBox={`0 0 ${drawing.width} ${drawing.height}`} data-live={(view.isLive && !isHeld) || undefined}>
        <title>{`${actor.loop} is in ${frame.step.phase}`}</title>
        {drawing.groups.map(({ name, ...box }) => (
          <g key={name} className="group">
            <rect {...box} rx={14} />
            <text x={box.x + 10} y={box.y + box.height + 13}>
              {name}
            </text>
          </g>
        ))}
        {LAYERS.flatMap((emphasis) =>
          drawing.arrows
            .filter((arrow) => emphasisOf(arrow) === emphasis)
            .map((arrow) => <Arrow key={`${arrow.from} ${arrow.to}`} arrow={arrow} emphasis={emphasis} />),
        )}
        {drawing.states.map((state) => {
          const { name } = state;
          const breaks = breakpoints?.includes(name) ?? false;
          const mayBreak = breakpoints && !state.final && !fleeting.has(name);
          return (
            <State
              key={name}
              state={state}
              active={name === frame.step.phase}
              visits={trail.visits.get(name) ?? 0}
              note={guardNote(name, context)}
              breaks={breaks}
              toggleBreak={mayBreak ? () => send({ type: 'break', on: name, enabled: !breaks }) : undefined}
              point={point}
            />
          );
        })}
        {trail.last && <EventLabel last={trail.last} />}
      </svg>
    </section>
  );
}

function EventLabel({ last: { cause, to, arrows } }: { last: NonNullable<Trail['last']> }): ReactNode {
  const state = drawing.states.find(({ name }) => name === to);
  if (!state || cause === 'xstate.init') return null;
  const [x, y] = arrows.at(-1)?.labelAt ?? [state.x + state.width / 2, state.y - 15];
  const text = cause.length > MAX_LABEL_CHARS ? `${cause.slice(0, MAX_LABEL_CHARS)}…` : cause;
  const width = text.length * LABEL_CHAR_WIDTH + 14;
  // On an upright arrow, it would hide the arrow.
  const isUpright = x === arrows.at(-1)?.points.at(-1)?.[0];
  const beside = x > width + LABEL_GAP ? x - width - LABEL_GAP : x + LABEL_GAP;
  const left = Math.max(2, Math.min(drawing.width - width - 2, isUpright ? beside : x - width / 2));
  return (
    <g className="event-label" transform={`translate(${left} ${y - 11})`}>
      <rect width={width} height={18} rx={5} />
      <text x={width / 2} y={12.8}>
        {text}
      </text>
    </g>
  );
}
