import type { LoopContext } from '../../../machines/loop/context.js';
import { DUE } from '../../../machines/loop/guard-group.js';
import type { GuardOptions } from '../../../src/define/settings.js';
import { count, dollars, plural } from '../format.js';

export const OFF = 'off';

/** How a guard stands, in a few words. Other states have no note. */
export function guardNote(id: string, { run, guards, requested, iteration, meter }: LoopContext): string | undefined {
  // A guard's id has its point before its name.
  const [state = '', point] = id.split(':').reverse();
  const { guardOptions, maxIterations, budget } = run.settings;
  const { spin, verification, reflection, perception } = guardOptions as GuardOptions;
  const { warnings = 0, at = 0, doublings = 0 } = Object(guards[state]) as Record<string, number>;
  const dueAfter = (turn: number): string => (turn > iteration ? `in ${plural(turn - iteration, 'turn')}` : 'due now');
  switch (state) {
    case 'spin':
      return spin ? `${warnings}/${spin.maxWarnings} warnings` : OFF;
    case 'reflection':
      return reflection ? (requested.reflect ?? 'on a failure') : OFF;
    case 'verification':
      if (requested.verify) return 'asked for';
      return verification ? dueAfter(at + verification.every) : OFF;
    case 'perception':
      return perception ? dueAfter(at + perception.every * 2 ** doublings) : OFF;
    case 'limits': {
      const tokens = meter.usage.input + meter.usage.output;
      const shares: [number, string][] = [
        [iteration / maxIterations, `${count(iteration)}/${count(maxIterations)} turns`],
        [tokens / (budget.tokens ?? Number.POSITIVE_INFINITY), `${count(tokens)}/${count(budget.tokens ?? 0)} tokens`],
      ];
      const timeShare = (meter.elapsedMs ?? 0) / (budget.ms ?? Number.POSITIVE_INFINITY);
      shares.push([timeShare, `${Math.round(timeShare * 100)}% of time`]);
      if (budget.usd)
        shares.push([(meter.usage.usd ?? 0) / budget.usd, `${dollars(meter.usage.usd ?? 0)}/${dollars(budget.usd)}`]);
      return shares.reduce((nearest, share) => (share[0] > nearest[0] ? share : nearest))[1];
    }
    default:
      return point && state !== DUE ? `at ${point}` : undefined;
  }
}
