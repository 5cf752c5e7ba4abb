// Checks for definitions and options. A mistake throws where it is written, with a message that says how to fix it.
import { isJsonObject } from '../../machines/json.js';

/** The error for a mistake in a definition or in options, such as an unknown key. Its message says how to fix it. */
export class DefinitionError extends Error {
  override readonly name = 'DefinitionError';
}

export type Rule = readonly [test: (value: unknown) => boolean, expected: string];

export type Rules<Config> = { readonly [Key in keyof Required<Config>]: Rule };

const isFunction = (value: unknown): boolean => typeof value === 'function';

/** The longest delay that a timer can hold: about 24 days. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export const is = {
  anything: [() => true, 'anything'],
  // These are the names that every provider accepts for a tool.
  name: [(value) => typeof value === 'string' && /^[\w-]{1,64}$/.test(value), 'up to 64 letters, digits, _ and -'],
  text: [(value) => typeof value === 'string', 'a string'],
  flag: [(value) => typeof value === 'boolean', 'true or false'],
  count: [(value) => Number.isInteger(value) && (value as number) > 0, 'a whole number above 0'],
  duration: [
    (value) => typeof value === 'number' && value > 0 && value <= MAX_TIMER_MS,
    'milliseconds, above 0 and up to 24 days',
  ],
  function: [isFunction, 'a function'],
  functions: [(value) => [value].flat().every(isFunction), 'a function or a list of them'],
  list: [(value): boolean => Array.isArray(value), 'a list'],
  names: [(value) => Array.isArray(value) && value.every((name) => typeof name === 'string'), 'a list of names'],
  object: [isJsonObject, 'an object'],
} satisfies Record<string, Rule>;

export function either(...rules: readonly Rule[]): Rule {
  return [(value) => rules.some(([test]) => test(value)), rules.map(([, expected]) => expected).join(', or ')];
}

export function oneOf(...values: readonly unknown[]): Rule {
  return [(value) => values.includes(value), values.map((value) => JSON.stringify(value)).join(' or ')];
}

export function checkConfig(
  owner: string,
  config: object,
  rules: Readonly<Record<string, Rule>>,
  required: readonly string[] = [],
): void {
  const given = config as Record<string, unknown>;
  for (const key of Object.keys(given)) {
    const rule = Object.hasOwn(rules, key) ? rules[key] : undefined;
    if (!rule)
      throw new DefinitionError(
        `${owner} has the unknown option "${key}". Use one of: ${Object.keys(rules).join(', ')}.`,
      );
    if (given[key] !== undefined && !rule[0](given[key]))
      throw new DefinitionError(`${owner}: "${key}" must be ${rule[1]}.`);
  }
  const missing = required.find((key) => given[key] === undefined);
  if (missing) throw new DefinitionError(`${owner} needs "${missing}".`);
}

export function indexByName<T extends { readonly name: string }>(
  items: readonly T[],
  owner: string,
  kind: string,
): Map<string, T> {
  const named = new Map<string, T>();
  for (const item of items) {
    if (named.has(item.name))
      throw new DefinitionError(`${owner} has a duplicate ${kind}, "${item.name}". Rename or remove one.`);
    named.set(item.name, item);
  }
  return named;
}
