// The states for the guards at one point of the chart.
import type { GuardRef } from './context.js';
import { GROUPS, type Point, standsAt, stateIdOf } from './position.js';
import { invoke, type StateConfig, to, type Way } from './setup.js';

/** The state that asks which guard is due. No guard's name has a question mark, so none can take its place. */
export const DUE = 'due?';

interface Ways {
  /** Taken before any guard is asked whether it is due. */
  readonly bypass?: readonly Way[];
  /** Taken rather than a guard that is due, or `passed`. */
  readonly first?: readonly Way[];
  /** Taken when no more guards are due. */
  readonly passed: readonly Way[];
  /** The verdicts that leave the group. After any other, the guards that are left have their turn. */
  readonly on: StateConfig['on'];
}

/** The chart can't call a guard's `when`, since it may run where there are no definitions. So the `due` stage does. */
export function guardGroup(point: Point, all: readonly GuardRef[], ways: Ways): StateConfig {
  const { bypass = [], first = [], passed, on } = ways;
  const { id } = GROUPS[point];
  const names = all.filter(standsAt(point)).map(({ name }) => name);
  if (names.length === 0) return { id, always: [...bypass, ...first, ...passed] };

  const dueId = stateIdOf({ phase: DUE, point });
  const toGuard = (name: string): Way[] => [...first, { target: `#${stateIdOf({ phase: name, point })}` }];
  const due: StateConfig = {
    id: dueId,
    ...(bypass.length > 0 && { always: bypass }),
    invoke: invoke('due', point),
    exit: 'noteDue',
    on: {
      ...Object.fromEntries(names.map((name) => [`due.${name}`, toGuard(name)])),
      'guards.passed': [...first, ...passed],
      // Asking can fail as a check can, such as when no worker is left to do it.
      'guard.crashed': on?.['guard.crashed'],
    },
  };
  const check = (name: string): StateConfig => ({
    id: stateIdOf({ phase: name, point }),
    invoke: invoke('guard', point, name),
    on: { ...on, 'guard.passed': to(dueId), 'op.*': to(dueId) },
  });
  return { id, initial: DUE, states: { [DUE]: due, ...Object.fromEntries(names.map((name) => [name, check(name)])) } };
}
