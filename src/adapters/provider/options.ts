import type { Price, Protocol } from '../../define/model.js';
import { problemWithModel } from '../../model/check-model.js';
import type { Timeouts } from './deadline.js';

/** What every adapter takes. */
export interface AdapterOptions extends Timeouts {
  /** The size of the model's context window; 128,000 unless set. */
  readonly contextTokens?: number;
  /** Dollars for a million tokens. With it, `usage` has `usd`. */
  readonly price?: Price;
}

const sharedNames = ['protocol', 'idleTimeoutMs', 'firstTokenTimeoutMs', 'contextTokens', 'price', 'accepts', 'params'];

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
  const reserved = own.reservedParams.find((name) => name in (options.params ?? {}));
  return reserved ? `"params" can't set "${reserved}".` : problemWithModel(options);
}
