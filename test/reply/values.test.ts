// Values that JSON, or a plain object schema, can't express.
import { defineTool } from 'loopchart';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { estimateTokens } from '../../src/model/prompt/tokens.js';
import { loopWith, play } from '../engine/harness.js';

async function call({ params, given = {}, execute = () => 'ok', protocol = 'text' }) {
  const handled = [];
  const tool = defineTool({
    name: 'tool',
    description: 'A tool.',
    params,
    execute: (value) => handled.push(value) && execute(),
  });
  const turns = [{ action: 'tool', params: given }, { answer: 'Done.' }];
  const { result, model } = await play(loopWith({ actions: [tool] }), turns, { script: { protocol } });
  expect(result.status).toBe('completed');
  return { handled, told: model.prompts[1], schema: tool.schema };
}

describe('a result', () => {
  const shared = { id: 1 };
  const cyclic = { name: 'a', twice: [shared, shared], map: new Map(), self: {} };
  cyclic.self = cyclic;
  cyclic.map.set('map', cyclic.map);

  test.each([
    [cyclic, /"name":"a","twice":\[\{"id":1\},\{"id":1\}\],"map":\{"map":"\[a cycle.*"self":"\[a cycle/],
    [Buffer.from('héllo'), /\nhéllo\n/],
    [{ body: new TextEncoder().encode('hi'), raw: new TextEncoder().encode('ho').buffer }, /{"body":"hi","raw":"ho"}/],
    [[Buffer.from([0x89, 0x50, 0, 1])], /\["\[4 bytes of binary data\]"\]/],
    [new Float32Array([0.5, 2]), /\[0.5,2\]/],
    [{ at: new Date(0) }, /"at":"1970-01-01T00:00:00.000Z"/],
  ])('is shown as text: %#', async (value, expected) => {
    expect((await call({ execute: () => value })).told).toMatch(expected);
  });

  test.each([
    [
      Object.assign(new AggregateError([new Error('v6'), new Error('v4')]), { code: 'ECONNREFUSED' }),
      'ECONNREFUSED: v6; v4',
    ],
    [new Error('', { cause: new Error('inner') }), 'inner'],
    [new RangeError(), 'RangeError'],
  ])('that is an error with no message names its cause: %#', async (error, expected) => {
    expect((await call({ execute: () => Promise.reject(error) })).told).toContain(`The action failed: ${expected}`);
  });
});

test.each([
  ['Резервное копирование завершилось с ошибкой, потому что на диске не осталось места.', 0.21, 0.38],
  ['فشل النسخ الاحتياطي لأنه لم تعد هناك مساحة خالية على القرص.', 0.28, 0.71],
  ['备份失败，因为磁盘上没有剩余空间。', 0.74, 1.04],
])('%s takes as many tokens as under real tokenizers', (text, least, most) => {
  expect(estimateTokens(text) / text.length).toBeGreaterThan(least);
  expect(estimateTokens(text) / text.length).toBeLessThan(most);
});

const at = '2025-03-01T09:30:00Z';
const byKind = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('id'), id: z.number() }),
  z.object({ kind: z.literal('day'), id: z.date(), note: z.string().optional() }),
]);
const tree = z
  .object({
    name: z.string(),
    get below() {
      return z.array(tree).optional();
    },
  })
  .meta({ id: 'Tree' });
const matching = (pattern) => ({ type: 'object', properties: { id: { type: 'string', pattern } }, required: ['id'] });

describe.each(['text', 'schema', 'tools'])('params under %s', (protocol) => {
  test.each([
    ['a zod union', byKind, { kind: 'id', id: '7', note: null }, { kind: 'id', id: 7 }, { kind: 'day', id: 7 }],
    ['a date in a union', byKind, { kind: 'day', id: at }, { kind: 'day', id: new Date(at) }, { kind: 'other' }],
    ['a valibot union', v.union([v.object({ a: v.string() }), v.object({ b: v.number() })]), { b: 1 }, { b: 1 }, {}],
    [
      'an intersection',
      z.object({ a: z.string() }).and(z.object({ b: z.number() })),
      { a: '', b: 1 },
      { a: '', b: 1 },
      { b: 1 },
    ],
    ['nullable', v.nullable(v.object({ a: v.string() })), { a: 'x' }, { a: 'x' }, { a: 1 }],
    ['zod, nullish', z.object({ a: z.string() }).nullish(), { a: 'x' }, { a: 'x' }, { a: 1 }],
    ['a list of types', { ...matching('a'), type: ['object', 'null'] }, { id: 'a' }, { id: 'a' }, {}],
    ['an id', z.object({ a: z.string() }).meta({ id: `Params_${protocol}` }), { a: 'x' }, { a: 'x' }, {}],
    [
      'an id that recurses',
      tree,
      { name: 'a', below: [{ name: 'b' }] },
      { name: 'a', below: [{ name: 'b' }] },
      { name: 'a', below: [{}] },
    ],
    [
      'z.date()',
      z.object({ at: z.array(z.date().nullable()), iso: z.iso.datetime() }),
      { at: [at, null], iso: at },
      { at: [new Date(at), null], iso: at },
      { at: ['2025-02-30'], iso: at },
    ],
    [
      'v.date()',
      v.object({ at: v.optional(v.pipe(v.date(), v.minValue(new Date(at)))) }),
      { at: '2025-03-02' },
      { at: new Date('2025-03-02') },
      { at: '2020-01-01' },
    ],
    ['bigint', z.object({ id: z.bigint() }), { id: '9007199254740993' }, { id: 9007199254740993n }, { id: '1.5' }],
    ['an escaped colon', matching('^ticket\\:\\d+$'), { id: 'ticket:12' }, { id: 'ticket:12' }, { id: 'ticket12' }],
    [
      'a loose pattern',
      matching('\\A(?P<n>[\\w-.]{1,9})\\-{\\p{L}}\\Z'),
      { id: 'a.b-{é}' },
      { id: 'a.b-{é}' },
      { id: 'a/b-{é}' },
    ],
  ])('may be %s', async (_, params, given, expected, wrong) => {
    const { handled, schema } = await call({ params, given, protocol });
    expect(handled).toEqual([expected]);
    expect([schema.type, schema.anyOf, schema.oneOf, schema.$ref]).toEqual(['object', undefined, undefined, undefined]);
    expect(JSON.stringify(schema)).not.toContain('x-kind');
    expect((await call({ params, given: wrong, protocol })).handled).toEqual([]);
  });
});

test("a union's fields say which alternative they belong to, and a date how it is written", async () => {
  const { told } = await call({ params: byKind, given: { kind: 'day', id: 'tomorrow' } });
  expect(told).toContain('- kind ("id" or "day")');
  expect(told).toContain('- note (string, optional): Give it when kind is "day".');
  expect(told).toContain('id: Expected a date, such as');
});

test('params that can be no object are refused when defined', () => {
  const params = v.union([v.string(), v.null()]);
  expect(() => defineTool({ name: 'a', description: 'A.', params, execute: () => 1 })).toThrow(/describe an object/);
});
