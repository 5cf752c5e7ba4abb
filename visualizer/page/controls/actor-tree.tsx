import type { ReactNode } from 'react';
import { Icon } from '../parts/icon.js';
import { useRows } from '../parts/rows.js';
import type { Actor } from '../replay/replay.js';
import { lastUpTo } from '../replay/up-to.js';
import { toneOf } from '../tone.js';
import type { View } from '../view.js';

const ROW_HEIGHT = 30;

type Props = { view: View; pinned?: Actor; pin(id: string | undefined): void };

export function ActorTree({ view: { replay, frame, cursor, seek }, pinned, pin }: Props): ReactNode {
  const withDescendants = (actor: Actor): Actor[] => [actor, ...actor.children.flatMap(withDescendants)];
  const actors = [...replay.actors.values()].filter(({ depth }) => depth === 0).flatMap(withDescendants);
  const counts = new Map<string, number>();
  for (const { loop } of actors) counts.set(loop, (counts.get(loop) ?? 0) + 1);
  const hasTwin = ({ loop }: Actor): boolean => (counts.get(loop) ?? 0) > 1;
  const { ref, from, to } = useRows(ROW_HEIGHT, actors.indexOf(frame.turn.actor));
  return (
    <section className="actors" aria-label="Actors">
      <header>
        <h2>Actors</h2>
        {pinned && (
          <button type="button" className="more" onClick={() => pin(undefined)}>
            Follow the run
          </button>
        )}
      </header>
      <div className="scroll" ref={ref}>
        <div style={{ height: actors.length * ROW_HEIGHT, paddingTop: from * ROW_HEIGHT }}>
          {actors.slice(from, to).map((actor) => {
            const phase = lastUpTo(actor.frames, cursor)?.step.phase;
            return (
              <button
                type="button"
                key={actor.id}
                className="actor"
                title={`${actor.id}\n${actor.input.slice(0, 200)}`}
                aria-current={actor === frame.turn.actor || undefined}
                data-future={!phase || undefined}
                style={{ paddingLeft: 8 + Math.max(0, actor.depth - 1) * 12 }}
                onClick={() => {
                  pin(actor === pinned ? undefined : actor.id);
                  if (!phase) seek(actor.frames[0]?.index ?? cursor);
                }}
              >
                {actor.depth > 0 && <Icon name="child" />}
                <b>{actor.loop}</b>
                {hasTwin(actor) && <span className="gist">{gistOf(actor, actors)}</span>}
                {actor === pinned && <Icon name="pin" />}
                <span className="phase" data-tone={toneOf(phase ?? 'start')}>
                  {phase ?? 'later'}
                </span>
              </button>
            );
          })}
        </div>
      </div>
    </section>
  );
}

/** Its input, from the word at which it differs from those of the same loop's other runs. */
function gistOf({ loop, input }: Actor, actors: readonly Actor[]): string {
  const twins = actors.filter((other) => other.loop === loop);
  let same = 0;
  while (same < input.length && twins.every((twin) => twin.input[same] === input[same])) same++;
  const start = same === input.length ? 0 : input.slice(0, same).lastIndexOf(' ') + 1;
  return `${start > 0 ? '…' : ''}${input.slice(start, start + 60)}`;
}
