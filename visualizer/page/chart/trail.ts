// Which arrows an actor has taken. A step names the event and the state reached, and the chart says the way.

import { DUE } from '../../../machines/loop/guard-group.js';
import { matchesEvent } from '../../chart/graph.js';
import type { Actor } from '../replay/replay.js';
import { countUpTo } from '../replay/up-to.js';
import type { Trail } from './diagram.js';
import type { Drawing, DrawnArrow } from './drawing.js';

export function trailOf(drawing: Drawing, actor: Actor, cursor: number): Trail & { visits: Map<string, number> } {
  const visits = new Map<string, number>();
  const taken = new Set<DrawnArrow>();
  let last: Trail['last'];
  let lastIndex = -1;
  for (const { from, to, cause, frames } of actor.moves.values()) {
    const times = countUpTo(frames, cursor);
    const index = frames[times - 1]?.index;
    if (index === undefined) continue;
    const way = wayOf(drawing.arrows, from, to, cause);
    for (const arrow of way) taken.add(arrow);
    for (const state of new Set([...way.map((arrow) => arrow.to), to]))
      visits.set(state, (visits.get(state) ?? 0) + times);
    if (index > lastIndex) [last, lastIndex] = [{ cause, to, arrows: way }, index];
  }
  return { visits, taken, last };
}

/** One arrow, or two when the run asked on its way which guard was due. */
function wayOf(arrows: readonly DrawnArrow[], from: string | undefined, to: string, cause: string): DrawnArrow[] {
  const firsts = arrows.filter(
    (arrow) => arrow.from === from && arrow.triggers.some(({ event }) => matchesEvent(event, cause)),
  );
  const direct = firsts.find((arrow) => arrow.to === to);
  if (direct) return [direct];
  for (const first of firsts) {
    const second = first.to.endsWith(DUE) && arrows.find((arrow) => arrow.from === first.to && arrow.to === to);
    if (second) return [first, second];
  }
  return [];
}
