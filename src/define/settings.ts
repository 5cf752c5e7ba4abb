import { DEFAULT_LIMITS } from '../../machines/attempts.js';
import type { Settings } from '../../machines/loop/context.js';
import { checkConfig, either, is, type Rule, type Rules } from './checks.js';
import { withoutUndefined } from './json/copy.js';

export interface SettingsConfig {
  /** The most turns that a run may take; 100 unless set. */
  readonly maxIterations?: number;
  /**
   * Bad replies and transport errors in one turn, together. Unless set, 5 of each, and as many as an outage of 35 s
   * takes. A bad reply is asked for again at once. After an error the wait doubles from 0.5 s to 10 s, with jitter.
   */
  readonly maxAttempts?: number;
  /**
   * Shared with forge calls and children; none unless set. `tokens` counts input and output. `ms` leaves out the time
   * in which the run only waits for a person or a job. `usd` needs every model's `price`, or the run is refused.
   */
  readonly budget?: { readonly tokens?: number; readonly ms?: number; readonly usd?: number };
  /**
   * The size of the prompt, in tokens, at which the history is shortened; when it nears the model's `contextTokens`
   * unless set. The oldest results are cleared first, with no model call, and the model can have one shown again. Only
   * if that isn't enough are the oldest turns summarised.
   */
  readonly compactAt?: number;
  /** Children of one `op.Spawn`, or `parallel` calls of one reply, that run at once; 8 unless set. */
  readonly concurrency?: number;
  /** Levels of children below this loop; 8 unless set. A child past it fails at once. */
  readonly maxDepth?: number;
  /** Runs below this one, at any depth and in all; 1,000 unless set. Past it, the spawning run fails. */
  readonly maxRuns?: number;
  /**
   * Stops a model that goes in circles; `{ threshold: 3, maxWarnings: 3, judge: true }` unless set.
   *
   * The same action, params and feedback `threshold` times, or a cycle of up to four such steps, earns a warning and as
   * many turns again. `maxWarnings` in a row end the run: by default, after 9 turns of one step or 18 of two.
   *
   * The same action with other params is progress while it brings new results or vars. After `threshold` turns that
   * bring nothing new, the speed tier is asked, less often after each "no". Its "yes" warns, and never ends the run.
   * It isn't asked about several calls in one reply, or at all with `judge: false`.
   */
  readonly spin?: { readonly threshold?: number; readonly maxWarnings?: number; readonly judge?: boolean } | boolean;
  /**
   * Every so many turns, asks the quality tier whether the goal is met; `{ every: 10, onExit: false }` unless set. The
   * model is then told to answer, or what to do next. With `onExit`, an answer that misses the goal is sent back, twice
   * at most, and only while a turn is left.
   */
  readonly verification?: { readonly every?: number; readonly onExit?: boolean } | boolean;
  /**
   * Asks what went wrong when an action has failed in two turns in a row, after a spin warning, or on an op's
   * `reflect`, and advises the next turn. On unless set.
   */
  readonly reflection?: Record<string, never> | boolean;
  /**
   * Has the speed tier track the task's topics and a summary, for the prompt and `ctx.perception`. Off unless set, and
   * `true` is `{ every: 3 }`. The gap doubles while the topics stay the same.
   */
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

const budgetRules: Rules<Settings['budget']> = { tokens: is.count, ms: is.duration, usd: dollars };

export const settingsRules: Rules<SettingsConfig> = {
  maxIterations: is.count,
  maxAttempts: is.count,
  budget: is.object,
  compactAt: is.count,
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
  const { maxIterations = 100, maxAttempts, compactAt, concurrency = 8, maxDepth = 8, maxRuns = 1_000 } = config;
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
  const budget = section('budget', {}, budgetRules);
  const attempts = maxAttempts === undefined ? DEFAULT_LIMITS : { maxAttempts };
  return {
    maxIterations,
    ...attempts,
    concurrency,
    maxDepth,
    maxRuns,
    budget,
    guardOptions,
    ...(compactAt && { compactAt }),
  };
}

/** A run's own budget takes the place of its loop's, kind by kind. */
export function withBudget(settings: Settings, budget: Settings['budget'] | undefined): Settings {
  if (!budget) return settings;
  checkConfig('The "budget" of a run', budget, budgetRules);
  return { ...settings, budget: { ...settings.budget, ...withoutUndefined(budget) } };
}
