import type { ReactNode } from 'react';
import { Icon } from '../parts/icon.js';
import { useRows } from '../parts/rows.js';
import type { Actor } from '../replay/replay.js';
import { nameActor, tellApart } from '../replay/twins.js';
import { lastUpTo } from '../replay/up-to.js';
import { toneOf } from '../tone.js';
import type { View } from '../view.js';

const ROW_HEIGHT = 30;

type Props = { view: View; pinned?: Actor; pin(id: string | undefined): void };

export function ActorTree({ view: { replay, frame, cursor, seek }, pinned, pin }: Props): ReactNode {
  const withDescendants = (actor: Actor): Actor[] => [actor, ...actor.children.flatMap(withDescendants)];
  const actors = [...replay.actors.values()].filter(({ depth }) => depth === 0).flatMap(withDescendants);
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
                title={`${actor.id}\n${tellApart(actor)}\n${actor.input.slice(0, 200)}`}
                aria-current={actor === frame.turn.actor || undefined}
                data-future={!phase || undefined}
                style={{ paddingLeft: 8 + Math.max(0, actor.depth - 1) * 12 }}
                onClick={() => {
                  pin(actor === pinned ? undefined : actor.id);
                  if (!phase) seek(actor.frames[0]?.index ?? cursor);
                }}
              >
                {actor.depth > 0 && <Icon name="child" />}
                <b>{nameActor(actor)}</b>
                {actor.twins.length > 1 && <span className="gist">{tellApart(actor)}</span>}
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
