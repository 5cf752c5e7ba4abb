// The states for the guards at one point of the chart.
import type { GuardRef } from './context.js';
import { GROUPS, type Point, standsAt, stateIdOf } from './position.js';
import { type StateConfig, to, type Way, work } from './setup.js';

/** The state that asks which guard is due. No guard's name has a question mark, so none can take its place. */
export const DUE = 'due?';

interface Ways {
  /** Transitions that skip the group, before any guard is asked whether it is due. */
  readonly bypass?: readonly Way[];
  /** Transitions that win over both a guard that is due and `passed`. */
  readonly first?: readonly Way[];
  /** The transitions to take when no more guards are due. */
  readonly passed: readonly Way[];
  /** The verdicts that leave the group. After any other verdict, the remaining guards check. */
  readonly on: StateConfig['on'];
}

/**
 * Builds the states for the guards at one point. The chart may run where there are no definitions, so it can't call a
 * guard's `when` itself. The group therefore starts in `due?`, whose stage does that.
 */
export function buildGuardGroup(point: Point, all: readonly GuardRef[], ways: Ways): StateConfig {
  const { bypass = [], first = [], passed, on } = ways;
  const { id } = GROUPS[point];
  const names = all.filter(standsAt(point)).map(({ name }) => name);
  if (names.length === 0) return { id, always: [...bypass, ...first, ...passed] };

  const dueId = stateIdOf({ phase: DUE, point });
  const toGuard = (name: string): Way[] => [...first, { target: `#${stateIdOf({ phase: name, point })}` }];
  const due: StateConfig = {
    ...work('due', { point }, dueId),
    ...(bypass.length > 0 && { always: bypass }),
    exit: ['noteDue', 'stopWork'],
    on: {
      ...Object.fromEntries(names.map((name) => [`due.${name}`, toGuard(name)])),
      'guards.passed': [...first, ...passed],
      // The `due` stage can crash too, for example when no worker is left to run it.
      'guard.crashed': on?.['guard.crashed'],
    },
  };
  const check = (name: string): StateConfig => ({
    ...work('guard', { point, guard: name }, stateIdOf({ phase: name, point })),
    on: { ...on, 'guard.passed': to(dueId), 'op.*': to(dueId) },
  });
  return { id, initial: DUE, states: { [DUE]: due, ...Object.fromEntries(names.map((name) => [name, check(name)])) } };
}
