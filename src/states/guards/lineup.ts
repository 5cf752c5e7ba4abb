// Which guards a run has.
import type { Settings } from '../../../machines/loop/context.js';
import { indexByName } from '../../define/checks.js';
import { type GuardSpec, getGuardSpecs } from '../../define/guard.js';
import type { LoopSpec } from '../../define/loop.js';
import type { GuardOptions } from '../../define/settings.js';
import { definePerceptionGuard } from './perception.js';
import { defineReflectionGuard } from './reflection.js';
import { defineSpinGuard } from './spin.js';
import { defineVerificationGuard } from './verification.js';

const builtIn = new WeakMap<object, readonly GuardSpec[]>();

function isOnRequest({ name }: GuardSpec, { verification }: GuardOptions): boolean {
  return name === 'reflection' || (name === 'verification' && verification?.every === undefined);
}

/** Returns the built-in guards for a run's settings, which the run keeps through a resume. */
export function getBuiltInGuards({ guardOptions }: Settings): readonly GuardSpec[] {
  const options = guardOptions as GuardOptions;
  const guards =
    builtIn.get(options) ??
    getGuardSpecs(
      [
        options.spin && defineSpinGuard(options.spin),
        options.reflection && defineReflectionGuard(),
        defineVerificationGuard(options.verification),
        options.perception && definePerceptionGuard(options.perception),
      ].filter((guard) => guard !== undefined),
      'The engine',
    ).map((guard) => (isOnRequest(guard, options) ? { ...guard, ref: { ...guard.ref, onRequest: true } } : guard));
  builtIn.set(options, guards);
  return guards;
}

/**
 * Lists a run's guards in the order in which they check: the runtime's, the loop's own, its ancestors', and last the
 * built-in ones, whose judges cost most. `lineage` has the loops from the root down to the run's. A guard that is
 * listed twice checks once.
 */
export function lineUpGuards(
  lineage: readonly LoopSpec[],
  shared: readonly GuardSpec[],
  settings?: Settings,
): GuardSpec[] {
  const loop = lineage.at(-1) as LoopSpec;
  const own = new Set([...shared, ...loop.guards]);
  const guards = [...own, ...listInheritedGuards(lineage, own), ...getBuiltInGuards(settings ?? loop.settings)];
  return [...indexByName(guards, `Loop "${loop.name}", with the runtime's and the built-in guards,`, 'guard').values()];
}

/**
 * Lists the ancestors' `input` and `answer` guards, the nearest first. A child inherits them, since it talks with the
 * user directly.
 */
function listInheritedGuards(lineage: readonly LoopSpec[], own: ReadonlySet<GuardSpec>): GuardSpec[] {
  const inherited = new Map<GuardSpec, GuardSpec>();
  for (const [depth, { name: loop, guards }] of [...lineage.slice(0, -1).entries()].reverse()) {
    for (const guard of guards) {
      const at = guard.at.filter((point) => point === 'input' || (point === 'answer' && !guard.advisory));
      if (at.length === 0 || own.has(guard) || inherited.has(guard)) continue;
      const name = `${loop}/${guard.name}`;
      inherited.set(guard, { ...guard, name, at, ref: { ...guard.ref, name, at, depth }, reminder: undefined });
    }
  }
  return [...inherited.values()];
}

/** The definition of a guard that the run's chart has. */
export function findGuardSpec(
  name: string,
  lineage: readonly LoopSpec[],
  shared: readonly GuardSpec[],
  settings: Settings,
): GuardSpec | undefined {
  const own = [...shared, ...(lineage.at(-1) as LoopSpec).guards];
  const isNamed = (guard: GuardSpec): boolean => guard.name === name;
  return (
    own.find(isNamed) ??
    getBuiltInGuards(settings).find(isNamed) ??
    listInheritedGuards(lineage, new Set(own)).find(isNamed)
  );
}
