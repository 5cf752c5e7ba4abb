import type { Price, Protocol } from '../../define/model.js';
import { findModelProblem } from '../../model/check-model.js';
import type { Timeouts } from './deadline.js';

/** The options that both `openaiModel` and `aiSdkModel` take. */
export interface AdapterOptions extends Timeouts {
  /**
   * The size of the model's context window, in tokens. The history is shortened to fit it. Defaults to 128,000.
   *
   * Set it for a local model: to one slot's context for llama.cpp, to `--max-model-len` for vLLM, and to
   * `OLLAMA_CONTEXT_LENGTH` for Ollama, which cuts a longer prompt with no error.
   */
  readonly contextTokens?: number;
  /**
   * The model's prices, in dollars for a million tokens. With them, `usage` has `usd`, and a run can have a budget in
   * dollars. `cacheWrite` defaults to 1.25 times `input`, or to twice `input` for Claude with `cache: '1h'`.
   */
  readonly price?: Price;
  /**
   * How long Claude should cache the start of the prompt, or `false` to send no cache marks. Defaults to `5m`.
   *
   * Claude, and GPT from 5.6 on, cache only where a request has a mark. The marks go after the system prompt, and after
   * the last text that the next request will repeat.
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
export function findOptionProblem(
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
  return reserved ? `"params" can't set "${reserved}".` : findModelProblem(options);
}
