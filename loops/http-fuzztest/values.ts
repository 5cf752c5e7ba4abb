// The values that one step tries.
import { clip } from 'loopchart';
import * as v from 'valibot';
import type { Value } from './request/edit.js';

const MAX_VALUES = 100;
const MAX_LENGTH = 1_000_000;

// Not `safeInteger`, whose bounds would be spelt out in the prompt for every action.
const whole = v.pipe(
  v.number(),
  v.integer(),
  v.check((number) => Number.isSafeInteger(number), 'Give a number this large as a string, in "values".'),
);

const scalars = [v.string(), v.number(), v.boolean(), v.null()] as const;

/** For a JSON field. */
export const jsonValues = v.optional(
  v.array(v.union([...scalars, v.array(v.unknown()), v.record(v.string(), v.unknown())])),
  [],
);

export const valueParams = {
  values: v.optional(v.array(v.union(scalars)), []),
  range: v.optional(
    v.pipe(
      v.object({ from: whole, to: whole, step: v.optional(v.pipe(whole, v.minValue(1)), 1) }),
      v.description('Whole numbers, both ends included.'),
    ),
  ),
  lengths: v.optional(
    v.pipe(
      v.array(v.pipe(whole, v.minValue(0), v.maxValue(MAX_LENGTH))),
      v.description('Try a long string of each of these lengths.'),
    ),
    [],
  ),
};

export const omit = v.optional(v.pipe(v.boolean(), v.description('Also try the request without it.')), false);

const valueSet = v.object({ ...valueParams, values: jsonValues, omit });

export type ValueSet = v.InferInput<typeof valueSet>;

/** By arithmetic, so that a huge range costs nothing. */
export function countOf({ values = [], range, lengths = [], omit: omits }: ValueSet): number {
  const ranged = range ? Math.floor(Math.abs(range.to - range.from) / (range.step ?? 1)) + 1 : 0;
  return values.length + ranged + lengths.length + (omits ? 1 : 0);
}

export function valuesOf(set: ValueSet): Value[] {
  const count = countOf(set);
  if (count === 0) throw new Error('Give at least one value to try.');
  if (count > MAX_VALUES) {
    throw new Error(`That is ${count} values, and a step takes at most ${MAX_VALUES}. Pick the edge cases.`);
  }
  const { values = [], range, lengths = [] } = set;
  const { from = 0, to = 0, step = 1 } = range ?? {};
  return [
    ...(values as Value[]),
    ...Array.from({ length: countOf({ range }) }, (_, index) => from + index * step * (to < from ? -1 : 1)),
    ...lengths.map((length) => 'A'.repeat(length)),
    ...(set.omit ? [undefined] : []),
  ];
}

export function labelOf(value: Value): string {
  if (value === undefined) return '(left out)';
  if (typeof value !== 'string') return clip(JSON.stringify(value), 120);
  if (value.length <= 120) return JSON.stringify(value);
  return `${JSON.stringify(value.slice(0, /^(.)\1{40}/.test(value) ? 8 : 100))}… (${value.length} characters)`;
}
