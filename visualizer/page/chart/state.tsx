import type { ReactNode } from 'react';
import { count, plural } from '../format.js';
import type { Tone } from '../tone.js';
import type { DrawnState } from './drawing.js';
import { OFF } from './guard-note.js';

export type StateLook = {
  readonly tone: Tone;
  readonly active: boolean;
  readonly visits: number;
  readonly note?: string;
  /** The actions whose calls a flow has refused here. They take the note's place. */
  readonly refused?: readonly string[];
  /** Set if it can hold a breakpoint. */
  readonly breaks?: boolean;
  /** `does` ends the sentence "Click to". */
  readonly click?: { readonly does: string; act(): void };
};

type Props = StateLook & { state: DrawnState; exits: string; point(id: string | undefined): void };

const MARK_CHAR_WIDTH = 6.2;

export function State(props: Props): ReactNode {
  const { state, exits, tone, active, visits, refused = [], breaks, click, point } = props;
  const { id, name, x, y, width, height } = state;
  const note = state.kind === 'history' ? 'history' : props.note;
  const final = state.kind === 'final';
  const badge = count(visits);
  const badgeWidth = 9 + badge.length * 6;
  const named = `✕ ${refused[0]}`;
  const fits = refused.length === 1 && named.length * MARK_CHAR_WIDTH < width - 14;
  const mark = refused.length > 0 && (fits ? named : `✕ ${count(refused.length)} refused`);
  return (
    // biome-ignore lint/a11y/useSemanticElements: SVG has no button
    <g
      className="state"
      transform={`translate(${x} ${y})`}
      role="button"
      tabIndex={0}
      aria-label={`${name}, ${plural(visits, 'visit')}${mark ? `, ${plural(refused.length, 'refused call')}` : ''}`}
      aria-pressed={breaks}
      aria-disabled={!click}
      aria-current={active || undefined}
      data-state={name}
      data-kind={state.kind}
      data-tone={tone}
      data-visited={visits > 0 || undefined}
      data-off={note === OFF || undefined}
      onClick={click?.act}
      onKeyDown={({ key }) => key === 'Enter' && click?.act()}
      onPointerEnter={() => point(id)}
      onPointerLeave={() => point(undefined)}
      onFocus={({ currentTarget }) => currentTarget.matches(':focus-visible') && point(id)}
      onBlur={() => point(undefined)}
    >
      <title>{click ? `${exits}\n\nClick to ${click.does}.` : exits}</title>
      <rect className="halo" x={-4} y={-4} width={width + 8} height={height + 8} rx={final ? height / 2 + 4 : 12} />
      <rect className="body" width={width} height={height} rx={final ? height / 2 : 8} />
      <text className="name" x={width / 2} y={note || mark ? 14.5 : height / 2 + 4.5}>
        {name}
      </text>
      {note && (
        <text className="note" x={width / 2} y={26.5}>
          {note}
        </text>
      )}
      {mark && (
        <g className="refused">
          <rect x={4} y={19} width={width - 8} height={15} rx={7.5} />
          <text x={width / 2} y={30}>
            {mark}
          </text>
        </g>
      )}
      {visits > 0 && !final && (
        <g className="visits" transform={`translate(${width + 3 - badgeWidth} -8)`}>
          <rect width={badgeWidth} height={14} rx={7} />
          <text x={badgeWidth / 2} y={10.5}>
            {badge}
          </text>
        </g>
      )}
      {breaks !== undefined && <circle className="breakpoint" cx={1} cy={1} r={5.5} />}
    </g>
  );
}
