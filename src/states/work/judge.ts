import type { JsonObject } from '../../../machines/json.js';
import type { JudgeRequest, Opinion } from '../../define/guard.js';
import { toFailure } from '../../define/json/failure.js';
import type { Schema } from '../../define/schema/schema.js';
import { contextTokensOf } from '../../model/prompt/tokens.js';
import type { StageEnv } from './env.js';
import { createForge } from './hook-context.js';

const MAX_DATA_TOKENS = 4_000;
/** Limits a judge's advice, which goes into the next prompt. */
export const MAX_ADVICE_CHARS = 1_500;

/** A forge call that the run can do without, so each model gets one attempt and nothing is thrown. */
export async function askJudge<Value>(
  env: StageEnv,
  { data, maxDataTokens = MAX_DATA_TOKENS, ...request }: JudgeRequest<Value>,
): Promise<Opinion<Value>> {
  const models = env.resources.tiers[request.tier];
  try {
    const room = Math.min(maxDataTokens, ...models.map((model) => contextTokensOf(model) / 2));
    return {
      value: await createForge(env)<Value>({ ...request, data: data(room), maxAttempts: Math.max(1, models.length) }),
    };
  } catch (thrown) {
    return { skipped: { skipped: true, error: toFailure(thrown) } };
  }
}

const types = {
  string: { type: 'string' },
  boolean: { type: 'boolean' },
  number: { type: 'number' },
  strings: { type: 'array', items: { type: 'string' } },
} satisfies Record<string, JsonObject>;

/** Builds the JSON Schema of a flat object, such as a judge's verdict. A type that ends in `?` is optional. */
export function buildFlatSchema<Value>(
  shape: { [Key in keyof Value]-?: `${keyof typeof types}${'' | '?'}` },
): Schema<Value> {
  const entries: [string, string][] = Object.entries(shape);
  return {
    type: 'object',
    properties: Object.fromEntries(
      entries.map(([key, type]) => [key, types[type.replace('?', '') as keyof typeof types]]),
    ),
    required: entries.flatMap(([key, type]) => (type.endsWith('?') ? [] : key)),
  };
}
