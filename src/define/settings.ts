import { DEFAULT_LIMITS } from '../../machines/attempts.js';
import type { Settings } from '../../machines/loop/context.js';
import { checkConfig, either, is, type Rule, type Rules } from './checks.js';
import { withoutUndefined } from './json/copy.js';

export interface SettingsConfig {
  /** 100 unless set. */
  readonly maxIterations?: number;
  /** Bad replies and transport errors in one turn, together. Unless set, 5 of each, and as many as an outage of 35 s takes. */
  readonly maxAttempts?: number;
  /** Shared with forge calls and children. Time spent waiting for a person doesn't count. `usd` needs every model's `price`. */
  readonly budget?: { readonly tokens?: number; readonly ms?: number; readonly usd?: number };
  /** Children of one `op.Spawn`, or `parallel` calls of one reply, that run at once; 8 unless set. */
  readonly concurrency?: number;
  /** Levels of children below this loop; 8 unless set. */
  readonly maxDepth?: number;
  /** Runs below this one, at any depth and in all; 1,000 unless set. */
  readonly maxRuns?: number;
  readonly spin?: { readonly threshold?: number; readonly maxWarnings?: number; readonly judge?: boolean } | boolean;
  readonly verification?: { readonly every?: number; readonly onExit?: boolean } | boolean;
  readonly reflection?: Record<string, never> | boolean;
  readonly perception?: { readonly every?: number } | boolean;
}

/** With their defaults filled in. A guard that is off has none. */
export type GuardOptions = {
  readonly spin?: { readonly threshold: number; readonly maxWarnings: number; readonly judge?: boolean };
  readonly reflection?: Record<string, never>;
  readonly verification?: { readonly every: number; readonly onExit: boolean };
  readonly perception?: { readonly every: number };
};

const guard = either(is.object, is.flag);
const dollars: Rule = [(value) => Number.isFinite(value) && (value as number) > 0, 'dollars, above 0'];
const atLeast = (least: number): Rule => [
  (value) => Number.isInteger(value) && (value as number) >= least,
  `a whole number from ${least}`,
];

export const settingsRules: Rules<SettingsConfig> = {
  maxIterations: is.count,
  maxAttempts: is.count,
  budget: is.object,
  concurrency: is.count,
  maxDepth: atLeast(0),
  maxRuns: atLeast(0),
  spin: guard,
  verification: guard,
  reflection: guard,
  perception: guard,
};

export function settingsOf(config: SettingsConfig, owner: string): Settings {
  function section<T extends object>(key: keyof SettingsConfig, defaults: T, rules: Record<string, Rule>): T {
    const given = typeof config[key] === 'object' ? config[key] : {};
    checkConfig(`${owner}'s "${key}"`, given, rules);
    return { ...defaults, ...withoutUndefined(given) };
  }
  const { maxIterations = 100, maxAttempts, concurrency = 8, maxDepth = 8, maxRuns = 1_000 } = config;
  const { spin = true, verification = true, reflection = true, perception = false } = config;
  const guardOptions: GuardOptions = withoutUndefined({
    spin: spin
      ? section(
          'spin',
          { threshold: 3, maxWarnings: 3 },
          { threshold: atLeast(2), maxWarnings: is.count, judge: is.flag },
        )
      : undefined,
    reflection: reflection ? section('reflection', {}, {}) : undefined,
    verification: verification
      ? section('verification', { every: 10, onExit: false }, { every: is.count, onExit: is.flag })
      : undefined,
    perception: perception ? section('perception', { every: 3 }, { every: is.count }) : undefined,
  });
  const budget = section('budget', {}, { tokens: is.count, ms: is.duration, usd: dollars });
  const attempts = maxAttempts === undefined ? DEFAULT_LIMITS : { maxAttempts };
  return { maxIterations, ...attempts, concurrency, maxDepth, maxRuns, budget, guardOptions };
}
