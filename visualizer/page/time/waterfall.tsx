// A row for each turn: when its states ran, and the tokens that it took.
import type { ReactNode } from 'react';
import { addUsage, noUsage, type Usage } from '../../../machines/outcome.js';
import { isEnded } from '../../../src/store/steps.js';
import { costOf, count, duration, turnName } from '../format.js';
import { Recorded } from '../panels/calls.js';
import { Icon } from '../parts/icon.js';
import { useRows } from '../parts/rows.js';
import { listRecorded } from '../replay/calls.js';
import type { Frame, Turn } from '../replay/replay.js';
import { nameActor, tellApart } from '../replay/twins.js';
import { type Tone, toneOf } from '../tone.js';
import type { View } from '../view.js';

const ROW_HEIGHT = 24;
const MIN_SPAN_MS = 20;
const GIST_CHARS = 60;

const LEGEND: readonly [Tone, string][] = [
  ['model', 'model'],
  ['action', 'code'],
  ['child', 'children'],
  ['guard', 'guard'],
  ['wait', 'wait'],
  ['fault', 'rejected'],
  ['prompt', 'engine'],
];

export function usageOf({ events }: Turn): Usage {
  return events.reduce<Usage>((sum, event) => (event.type === 'usage' ? addUsage(sum, event) : sum), noUsage);
}

export function Waterfall({ view, unpin }: { view: View; unpin(): void }): ReactNode {
  const { replay, frame, cursor, seek } = view;
  const { ref, from, to } = useRows(ROW_HEIGHT, frame.turn.index);
  const { frames, pending } = replay;
  const now = (frames.at(-1)?.clock ?? 0) + (pending.at(-1)?.at ?? 0) - (pending[0]?.at ?? 0);
  const endOf = ({ next, step, clock }: Frame): number => next?.clock ?? (isEnded(step.phase) ? clock : now);

  const rows = replay.turns.slice(from, to).map((turn) => {
    const [first, last] = [turn.frames[0], turn.frames.at(-1)] as [Frame, Frame];
    return { turn, first, last, usage: usageOf(turn) };
  });
  // Both scales fit the rows in sight, so that a long run is as legible as a short one.
  const start = rows[0]?.first.clock ?? 0;
  // A parent's bar lasts as long as all its children, so it may run off the edge.
  const launchFrom = to < replay.turns.length ? rows.filter(({ turn }) => !turn.frames.some(delegates)) : rows;
  const span = Math.max(MIN_SPAN_MS, ...[...launchFrom, ...rows.slice(-1)].map(({ last }) => endOf(last) - start));
  const mostTokens = Math.max(1, ...rows.map(({ usage }) => usage.input + usage.output));
  const share = (part: number, whole: number): string => `${(part / whole) * 100}%`;

  return (
    <section className="waterfall" aria-label="Waterfall">
      <header>
        <h2>Turns</h2>
        <span className="legend">
          {LEGEND.map(([tone, name]) => (
            <span key={tone} data-tone={tone}>
              {name}
            </span>
          ))}
        </span>
        <span>time</span>
        <span>tokens</span>
      </header>
      <div className="rows" ref={ref}>
        <div style={{ height: replay.turns.length * ROW_HEIGHT, paddingTop: from * ROW_HEIGHT }}>
          {rows.map(({ turn, first, last, usage }) => (
            <button
              type="button"
              key={turn.index}
              className="row"
              aria-current={turn === frame.turn || undefined}
              data-future={first.index > cursor || undefined}
              onClick={({ target }) => {
                unpin();
                seek(Number((target as HTMLElement).dataset.frame ?? last.index));
              }}
            >
              <span className="label" style={{ paddingLeft: Math.min(turn.actor.depth, 4) * 8 }}>
                <span className="number">{turn.number || (turn.actor.depth > 0 && <Icon name="child" />)}</span>
                <span
                  title={`${nameActor(turn.actor)}, ${turnName(turn.number)}`}
                  data-start={turn.number === 0 || undefined}
                >
                  {turn.number > 0 && turn.actor.twins.length > 1 && (
                    <span className="faint">#{turn.actor.place} </span>
                  )}
                  {labelOf(turn)}{' '}
                  {listRecorded(turn).length > 0 && (
                    <>
                      <Recorded />{' '}
                    </>
                  )}
                  <span className="faint">{gistOf(turn)}</span>
                </span>
              </span>
              <span className="spans">
                {turn.frames.map((part) => (
                  <i
                    key={part.index}
                    data-frame={part.index}
                    data-tone={wasRejected(part) ? 'fault' : toneOf(part.step.phase)}
                    title={`${part.step.phase}${part.next ? `: ${duration(realMsOf(part, part.next))}` : ''}`}
                    style={{ left: share(part.clock - start, span), width: share(endOf(part) - part.clock, span) }}
                  />
                ))}
              </span>
              <span className="figure">{duration(endOf(last) - first.clock)}</span>
              <span
                className="tokens"
                title={`${usage.input} in (${usage.cached} cached), ${usage.output} out${costOf(usage, ', ')}`}
              >
                <span>
                  <i className="cached" style={{ width: share(usage.cached, mostTokens) }} />
                  <i className="input" style={{ width: share(usage.input - usage.cached, mostTokens) }} />
                  <i className="output" style={{ width: share(usage.output, mostTokens) }} />
                </span>
                <span className="figure">{usage.input + usage.output > 0 && count(usage.input + usage.output)}</span>
              </span>
            </button>
          ))}
        </div>
      </div>
    </section>
  );
}

function labelOf({ number, actor, events }: Turn): string {
  if (number === 0) return nameActor(actor);
  return events.flatMap((event) => (event.type === 'action' ? event.name : [])).join(', ') || '…';
}

function gistOf({ number, actor, events }: Turn): string {
  if (number === 0 && actor.depth > 0) return tellApart(actor) || actor.input.slice(0, GIST_CHARS);
  const params = events.find((event) => event.type === 'action')?.params;
  const values = Object.values(params ?? {}).filter((value) => typeof value !== 'object');
  return values.join(', ').slice(0, GIST_CHARS);
}

function delegates({ step }: Frame): boolean {
  return step.phase === 'delegating';
}

function wasRejected({ step, next }: Frame): boolean {
  return step.phase === 'llm' && (next?.step.cause === 'llm.failed' || next?.next?.step.cause === 'reply.rejected');
}

/** A wait is drawn short, but told in full. */
function realMsOf(frame: Frame, next: Frame): number {
  return toneOf(frame.step.phase) === 'wait' ? next.step.at - frame.step.at : next.clock - frame.clock;
}
