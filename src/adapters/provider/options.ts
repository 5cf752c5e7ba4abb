import type { Price, Protocol } from '../../define/model.js';
import { problemWithModel } from '../../model/check-model.js';
import type { Timeouts } from './deadline.js';

/** What every adapter takes. */
export interface AdapterOptions extends Timeouts {
  /** The size of the model's context window; 128,000 unless set. */
  readonly contextTokens?: number;
  /**
   * Dollars for a million tokens. With it, `usage` has `usd`. Unless set, `cacheWrite` is 1.25 times `input`, or twice
   * with Claude's `cache: '1h'`.
   */
  readonly price?: Price;
  /**
   * Claude, and GPT from 5.6 on, are told where to cache: after the system prompt, and after the last text that the
   * next request will repeat. This is how long Claude keeps it; `5m` unless set. `false` sends no marks.
   */
  readonly cache?: '5m' | '1h' | false;
}

const sharedNames = [
  'protocol',
  'idleTimeoutMs',
  'firstTokenTimeoutMs',
  'contextTokens',
  'price',
  'cache',
  'accepts',
  'params',
];

/** What OpenAI, Anthropic and Bedrock all take. */
export const commonImages = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];

/** Gives what is wrong with the options, if anything. */
export function problemWith(
  options: AdapterOptions & { protocol?: Protocol; accepts?: readonly string[]; params?: object },
  own: { readonly names: readonly string[]; readonly reservedParams: readonly string[] },
): string | undefined {
  const names = [...own.names, ...sharedNames];
  // A misspelt baseURL would otherwise send the prompt to OpenAI.
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  if (unknown) return `unknown option "${unknown}". Use ${names.join(', ')}; request fields go in "params".`;
  if (!['text', 'tools', 'schema', undefined].includes(options.protocol)) {
    return `"protocol" must be text, tools or schema, not "${options.protocol}".`;
  }
  for (const name of ['idleTimeoutMs', 'firstTokenTimeoutMs', 'contextTokens'] as const) {
    const value = options[name];
    if (value !== undefined && !(typeof value === 'number' && value > 0)) return `"${name}" must be a number above 0.`;
  }
  if (!['5m', '1h', false, undefined].includes(options.cache)) return '"cache" must be "5m", "1h" or false.';
  const reserved = own.reservedParams.find((name) => name in (options.params ?? {}));
  return reserved ? `"params" can't set "${reserved}".` : problemWithModel(options);
}
