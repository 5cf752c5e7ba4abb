// Which arrows an actor has taken. A step names the event and the state reached, and the chart says the way.
import type { Drawing, DrawnArrow } from '../../chart/drawing.js';
import type { Actor } from '../replay/replay.js';
import { countUpTo } from '../replay/up-to.js';

export type Trail = {
  readonly visits: ReadonlyMap<string, number>;
  readonly taken: ReadonlySet<DrawnArrow>;
  /** `arrows` is empty for the start, a resume, and an interrupt such as `cancel`. */
  readonly last?: { readonly cause: string; readonly to: string; readonly arrows: readonly DrawnArrow[] };
};

export function trailOf({ arrows }: Drawing, actor: Actor, cursor: number): Trail {
  const visits = new Map<string, number>();
  const taken = new Set<DrawnArrow>();
  let last: Trail['last'];
  let lastIndex = -1;
  for (const { from, to, cause, frames } of actor.moves.values()) {
    const times = countUpTo(frames, cursor);
    const index = frames[times - 1]?.index;
    if (index === undefined) continue;
    const way = wayOf(arrows, from, to, cause);
    for (const arrow of way) taken.add(arrow);
    for (const state of new Set([...way.map((arrow) => arrow.to), to]))
      visits.set(state, (visits.get(state) ?? 0) + times);
    if (index > lastIndex) [last, lastIndex] = [{ cause, to, arrows: way }, index];
  }
  return { visits, taken, last };
}

/** One arrow, or two when the event led to a state that was left at once. */
function wayOf(arrows: readonly DrawnArrow[], from: string | undefined, to: string, cause: string): DrawnArrow[] {
  const matches = (event: string): boolean =>
    event === cause || (event.endsWith('*') && cause.startsWith(event.slice(0, -1)));
  const firsts = arrows.filter((arrow) => arrow.from === from && arrow.triggers.some(({ event }) => matches(event)));
  const direct = firsts.find((arrow) => arrow.to === to);
  if (direct) return [direct];
  for (const first of firsts) {
    const second = arrows.find(
      (arrow) => arrow.from === first.to && arrow.to === to && arrow.triggers[0]?.event === '',
    );
    if (second) return [first, second];
  }
  return [];
}
