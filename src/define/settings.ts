import type { Settings } from '../../machines/loop/context.js';
import { checkConfig, either, is, type Rule, type Rules } from './checks.js';
import { withoutUndefined } from './json/copy.js';

export interface SettingsConfig {
  /** 100 unless set. */
  readonly maxIterations?: number;
  /** Bad replies and transport errors in one turn, together; 5 unless set. */
  readonly maxAttempts?: number;
  /** Shared with forge calls and children. Time spent waiting for a person doesn't count. */
  readonly budget?: { readonly tokens?: number; readonly ms?: number };
  /** Children of one `op.Spawn` that run at once; 8 unless set. */
  readonly concurrency?: number;
  /** Levels of children below this loop; 8 unless set. */
  readonly maxDepth?: number;
  readonly spin?: { readonly threshold?: number; readonly maxWarnings?: number } | boolean;
  readonly verification?: { readonly every?: number; readonly onExit?: boolean } | boolean;
  readonly reflection?: Record<string, never> | boolean;
  readonly perception?: { readonly every?: number } | boolean;
}

const guard = either(is.object, is.flag);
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
  const { maxIterations = 100, maxAttempts = 5, concurrency = 8, maxDepth = 8 } = config;
  const { spin = true, verification = true, reflection = true, perception = false } = config;
  section('reflection', {}, {});
  return {
    maxIterations,
    maxAttempts,
    concurrency,
    maxDepth,
    budget: section('budget', {}, { tokens: is.count, ms: is.duration }),
    spin: spin && section('spin', { threshold: 3, maxWarnings: 3 }, { threshold: atLeast(2), maxWarnings: is.count }),
    verification:
      verification && section('verification', { every: 10, onExit: false }, { every: is.count, onExit: is.flag }),
    reflection: reflection !== false,
    perception: perception && section('perception', { every: 3 }, { every: is.count }),
  };
}
