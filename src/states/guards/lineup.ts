// Which guards a run has.
import type { Settings } from '../../../machines/loop/context.js';
import { byName } from '../../define/checks.js';
import { type GuardSpec, guardSpecsOf } from '../../define/guard.js';
import type { LoopSpec } from '../../define/loop.js';
import type { GuardOptions } from '../../define/settings.js';
import { perception } from './perception.js';
import { reflection } from './reflection.js';
import { spin } from './spin.js';
import { verification } from './verification.js';

const builtIn = new WeakMap<object, readonly GuardSpec[]>();

/** From the run's settings, which it keeps through a resume. */
export function builtInGuards({ guardOptions }: Settings): readonly GuardSpec[] {
  const options = guardOptions as GuardOptions;
  const guards =
    builtIn.get(options) ??
    guardSpecsOf(
      [
        options.spin && spin(options.spin),
        options.reflection && reflection(),
        verification(options.verification),
        options.perception && perception(options.perception),
      ].filter((guard) => guard !== undefined),
      'The engine',
    );
  builtIn.set(options, guards);
  return guards;
}

/** The runtime's, the loop's, and last the built-in ones, whose judges cost most. A guard listed twice checks once. */
export function lineupOf(
  loop: LoopSpec,
  shared: readonly GuardSpec[],
  settings: Settings = loop.settings,
): GuardSpec[] {
  const guards = new Set([...shared, ...loop.guards, ...builtInGuards(settings)]);
  return [...byName([...guards], `Loop "${loop.name}", with the runtime's and the built-in guards,`, 'guard').values()];
}

/** The definition of a guard that the run's chart has. */
export function guardOf(
  name: string,
  loop: LoopSpec,
  shared: readonly GuardSpec[],
  settings: Settings,
): GuardSpec | undefined {
  return [...shared, ...loop.guards, ...builtInGuards(settings)].find((guard) => guard.name === name);
}
