import { DEFAULT_LIMITS } from '../../machines/attempts.js';
import type { Settings } from '../../machines/loop/context.js';
import { checkConfig, either, is, type Rule, type Rules } from './checks.js';
import { withoutUndefined } from './json/copy.js';

/** The options of a loop that limit its runs, and that set up the built-in guards. */
export interface SettingsConfig {
  /**
   * The most turns that a run may take. A run that needs more fails with `max_iterations`. Unless `finalize` gives it
   * an answer, it gets a summary that says it is incomplete. Defaults to 100.
   */
  readonly maxIterations?: number;
  /**
   * The most attempts in one turn, counting bad replies and failed requests together. By default they are counted
   * apart: a turn gives up after 5 bad replies, or after at least 5 transient failures that span 35 seconds.
   *
   * A bad reply is asked for again at once. A reply that passes 4,000,000 characters, or repeats itself without end, is
   * cut off and counts as bad. After a failed request, the pause doubles from 0.5 to 10 seconds, with jitter. When a
   * server says how long to wait, as for a rate limit, that request doesn't count as an attempt, and a turn waits in
   * this way for up to 5 minutes.
   */
  readonly maxAttempts?: number;
  /**
   * Limits what a run may spend, together with its forge calls and all its children. A spent budget ends the run
   * through `finalize`, with the reason `budget`. Tokens and dollars are checked before each request, so the requests
   * that are under way can overshoot. Defaults to no limit.
   */
  readonly budget?: {
    /** The most tokens, counting input and output. */
    readonly tokens?: number;
    /**
     * The most milliseconds at work. It interrupts whatever is running, and doesn't count time in which the run only
     * waits for a person or a job.
     */
    readonly ms?: number;
    /** The most dollars. Every model that the run may ask needs a `price`, or the run fails at once. */
    readonly usd?: number;
  };
  /**
   * Shortens the history when the prompt reaches this many tokens. Every turn pays for the whole prompt, so a lower
   * number makes a long run cheaper. By default, the history is shortened when the prompt nears the model's
   * `contextTokens`.
   *
   * The oldest results are cleared first, with no model call, and the model can see one again with the action
   * `recall_result`. Each leaves a line that names its action. They are cleared in one large step, which keeps the
   * provider's cache useful. If that frees too little, the oldest turns are summarised. The input, steers, the timeline
   * and the latest turns stay. In a thread, the earlier conversation is summarised once it takes a little over half of
   * this number. In this way, 300 turns with results of 4 KB fit into 16,000 tokens.
   *
   * Tokens are estimated, and the estimates are corrected by the server's counts. A server that counts less than half
   * of a prompt is taken to have cut it, so its reply is dropped and a shorter prompt is sent. If the prompt wouldn't
   * fit even with no history, the next fallback model is tried. With none left, the run fails with `model_error`, and
   * the message gives the size of each section.
   */
  readonly compactAt?: number;
  /**
   * How many children of one `op.Spawn`, or `parallel` calls of one reply, work at once. The rest queue. A child that
   * waits for a person or a job doesn't count. Defaults to 8.
   */
  readonly concurrency?: number;
  /**
   * How many levels of children there may be below this loop. A child that would be deeper fails at once.
   * Defaults to 8.
   */
  readonly maxDepth?: number;
  /**
   * How many runs there may be below this one in all, at any depth. A run that tries to spawn more fails.
   * Defaults to 1,000.
   */
  readonly maxRuns?: number;
  /**
   * Sets up the guard that stops a model from going in circles. It is on by default, and `false` turns it off.
   *
   * The model is warned when it has made the same call with the same result `threshold` times in a row, or has repeated
   * a cycle of up to four turns that often. It then gets as many turns again to change course. After `maxWarnings`
   * warnings in a row, the run fails with `spin`. With the defaults, that takes 9 turns of one call, or 18 turns of a
   * cycle of two.
   *
   * Calling one action with different params counts as progress while it brings new results or vars. After `threshold`
   * turns that bring nothing new, the speed tier is asked whether the model is stuck. A "yes" warns the model but never
   * ends the run, and after each "no" the guard asks less often. It doesn't ask about replies that call one action
   * several times.
   */
  readonly spin?:
    | {
        /** How many repeats earn a warning. It must be at least 2. Defaults to 3. */
        readonly threshold?: number;
        /** How many warnings in a row end the run. Defaults to 3. */
        readonly maxWarnings?: number;
        /** Whether the speed tier is asked about turns that bring nothing new. Defaults to true. */
        readonly judge?: boolean;
      }
    | boolean;
  /**
   * Sets up the guard that asks the quality tier whether the goal is met, and then tells the model to answer or what to
   * do next. If that call fails, the check is skipped. It is on by default. With `false`, it checks only when an op has
   * `verify`.
   */
  readonly verification?:
    | {
        /** How many turns pass between checks. Defaults to 10. */
        readonly every?: number;
        /**
         * Also checks the answer, and sends back one that misses the goal. It does so twice at most, and only while a
         * turn is left. Defaults to false.
         */
        readonly onExit?: boolean;
      }
    | boolean;
  /**
   * Sets up the guard that asks a model what went wrong, and passes its advice to the next turn. It does so when a
   * handler has failed in two turns in a row, after a spin warning, and when an op has `reflect`. Defaults to true.
   */
  readonly reflection?: Record<string, never> | boolean;
  /**
   * Sets up the guard that has the speed tier track the task's topics and a summary, for the prompt and
   * `ctx.perception`. Defaults to false.
   */
  readonly perception?:
    | {
        /** How many turns pass between readings. The gap doubles while the topics stay the same. Defaults to 3. */
        readonly every?: number;
      }
    | boolean;
}

/** The options of the built-in guards, with their defaults filled in. A guard that is off has no entry. */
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

export function resolveLoopSettings(config: SettingsConfig, owner: string): Settings {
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

/** Applies a run's own budget. Each limit that it sets replaces the loop's, and the loop's other limits stay. */
export function withBudget(settings: Settings, budget: Settings['budget'] | undefined): Settings {
  if (!budget) return settings;
  checkConfig('The "budget" of a run', budget, budgetRules);
  return { ...settings, budget: { ...settings.budget, ...withoutUndefined(budget) } };
}
