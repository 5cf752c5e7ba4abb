import { toJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { coerceToSchema } from '../../src/model/reply/coerce.js';

const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const [string, number, integer, boolean] = ['string', 'number', 'integer', 'boolean'].map((type) => ({ type }));
const note = object({ text: string, count: integer }, { required: ['text'] });
const fitOne = (value, schema) => coerceToSchema({ value }, object({ value: schema }, { required: ['value'] })).value;

test.each([
  ['5', integer, 5],
  [' -1.50 ', number, -1.5],
  ['1e3', integer, 1000],
  ['0', integer, 0],
  ['True', boolean, true],
  ['2', { enum: [1, 2] }, 2],
  ['5', { type: ['integer', 'null'] }, 5],
  ["['1', 2]", { type: 'array', items: integer }, [1, 2]],
  ['{"text":"1","count":"1","x":0}', note, { text: '1', count: 1 }],
  [['1', '1'], { type: 'array', prefixItems: [string, integer] }, ['1', 1]],
  [['1', '1'], { type: 'array', items: [integer, string] }, [1, '1']],
  [{ a: '1' }, { type: 'object', additionalProperties: integer }, { a: 1 }],
  [{ text: 'a', b: '1', c: 1 }, { allOf: [note, object({ b: integer })] }, { text: 'a', b: 1 }],
  [{ text: 'a', count: null }, note, { text: 'a' }],
])('fits %j to %j', (value, schema, expected) => expect(fitOne(value, schema)).toEqual(expected));

test.each([
  ...['', '007', '0x10', '5 apples', '1,000', '9007199254740993', '1e-999', '1e999', 'true'].map((s) => [s, number]),
  ['1.5', integer],
  ['1', boolean],
  ['yes', boolean],
  [5, string],
  [null, string],
  ['["a"', { type: 'array' }],
  ['a', { type: 'array' }],
  ['5', { anyOf: [integer, string] }],
  ['5', {}],
  [{ a: '1', b: null }, { type: 'object' }],
  [{ a: '1' }, object({}, { patternProperties: { '^a': string } })],
  [{ a: null }, object({ a: { anyOf: [string, { type: 'null' }] } })],
  [{ a: 1 }, { $ref: 'https://example.com/elsewhere' }],
  [{ a: { y: 1 } }, { anyOf: [object({ a: object({ x: integer }) }), object({ a: object({ y: integer }) })] }],
])('leaves %j alone for %j', (value, schema) => expect(fitOne(value, schema)).toEqual(value));

test.each(['params', 'arguments', 'parameters', 'args', 'input', 'action_input'])('unwraps %s', (key) => {
  expect(coerceToSchema({ [key]: { text: 'a', count: '1' } }, note)).toEqual({ text: 'a', count: 1 });
  expect(coerceToSchema({ [key]: '{"text":"a"}', count: 1 }, note)).toEqual({ text: 'a', count: 1 });
  const own = { [key]: { text: 'a' } };
  expect(coerceToSchema(own, object({ [key]: note, text: string }))).toEqual(own);
  expect(coerceToSchema(own, { type: 'object', additionalProperties: true })).toEqual(own);
});

test('drops every key of an action with no params', () => {
  expect(coerceToSchema({ reason: 'x', params: {} }, { type: 'object' })).toEqual({});
});

test('follows the branch that a discriminator names', () => {
  const shape = v.variant('kind', [
    v.object({ kind: v.literal('id'), value: v.string(), label: v.optional(v.string()) }),
    v.object({ kind: v.literal('size'), value: v.number() }),
  ]);
  const schema = toJsonSchema(v.object({ all: v.array(shape) }));
  const all = [
    { kind: 'id', value: '1', label: null },
    { kind: 'size', value: '1', label: 'x' },
  ];
  expect(coerceToSchema({ all }, schema).all).toEqual([
    { kind: 'id', value: '1' },
    { kind: 'size', value: 1 },
  ]);
});

test('keeps the extra keys of loose objects and records', () => {
  const fields = { a: 1, extra: 2 };
  expect(coerceToSchema(fields, z.toJSONSchema(z.looseObject({ a: z.number() })))).toEqual(fields);
  expect(coerceToSchema(fields, toJsonSchema(v.record(v.string(), v.number())))).toEqual(fields);
  expect(coerceToSchema(fields, toJsonSchema(v.objectWithRest({ a: v.number() }, v.unknown())))).toEqual(fields);
});

test('follows recursive references, through a union at every level', () => {
  const node = (name) => object({ n: integer, next: { $ref: '#/$defs/a~1b' }, [name]: string });
  const schema = { $ref: '#/$defs/a~1b', $defs: { 'a/b': { oneOf: [node('x'), node('y'), { $ref: '#' }] } } };
  const chain = (n) => Array.from({ length: 100 }).reduce((next) => ({ n, next }), { n });
  expect(coerceToSchema(chain('1'), schema)).toEqual(chain(1));
});

test('keeps __proto__ as data, and knows no inherited key', () => {
  const fields = JSON.parse('{"__proto__":{"text":"a"},"constructor":1}');
  expect(JSON.stringify(coerceToSchema(fields, { additionalProperties: true }))).toBe(JSON.stringify(fields));
  expect(Object.keys(coerceToSchema(fields, note))).toEqual([]);
});
