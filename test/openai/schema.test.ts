import { Validator } from '@cfworker/json-schema';
import { toJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { ask } from '../testing/ask.js';
import { serve } from './serve.js';

async function sent(request) {
  const { model, server } = await serve(['{}']);
  await ask(model, request);
  return server.requests[0].body;
}
const formatOf = async (schema) => (await sent({ schema })).response_format.json_schema;
const closed = (properties) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const string = { type: 'string' };
const orNull = (schema) => ({ anyOf: [schema, { type: 'null' }] });

it('closes objects, requires every field and spells unions with anyOf', async () => {
  const schema = toJsonSchema(
    v.object({
      pattern: v.optional(v.pipe(v.string(), v.description('What to find.')), 'x'),
      note: v.nullish(v.string()),
      steps: v.array(
        v.variant('kind', [
          v.object({ kind: v.literal('wait') }),
          v.object({ kind: v.literal('say'), text: v.optional(v.string()) }),
        ]),
      ),
      both: v.intersect([v.object({ a: v.string() }), v.object({ b: v.string() })]),
    }),
  );
  const before = structuredClone(schema);
  const kind = (name) => ({ type: 'string', enum: [name] });
  expect(await formatOf(schema)).toEqual({
    name: 'reply',
    strict: true,
    schema: closed({
      pattern: { ...orNull(string), description: 'What to find.' },
      note: orNull(string),
      steps: {
        type: 'array',
        items: { anyOf: [closed({ kind: kind('wait') }), closed({ kind: kind('say'), text: orNull(string) })] },
      },
      both: closed({ a: string, b: string }),
    }),
  });
  expect(schema).toEqual(before);
});

it('keeps a recursive schema whole', async () => {
  const tree = z.object({
    get children() {
      return z.array(tree).optional();
    },
  });
  const { strict, schema } = await formatOf(z.toJSONSchema(z.object({ tree })));
  const accepts = (value) => new Validator(schema).validate({ tree: value }).valid;
  expect([strict, accepts({ children: [{ children: null }] }), accepts({ children: [{}] })]).toEqual([
    true,
    true,
    false,
  ]);
});

it('moves what llama.cpp or OpenAI would reject into the description', async () => {
  const properties = {
    plain: { ...string, pattern: '^[a-z]{2,5}-[0-9]+$' },
    loose: { ...string, pattern: '\\d+', description: 'A number.' },
    long: { ...string, maxLength: 50_000 },
    link: { ...string, format: 'uri' },
    mixed: { properties: { a: string }, required: ['a'], anyOf: [{ properties: { b: string }, required: ['b'] }] },
  };
  expect((await formatOf(closed(properties))).schema.properties).toEqual({
    plain: properties.plain,
    loose: { ...string, description: 'A number. (pattern: \\d+)' },
    long: { ...string, description: '(maxLength: 50000)' },
    link: { ...string, description: '(format: uri)' },
    mixed: { anyOf: [closed({ a: string, b: string })] },
  });
});

it.each([
  [v.record(v.string(), v.number()), { a: 1 }],
  [v.any(), [{ a: 1 }]],
  [v.looseObject({}), { a: 1 }],
  [v.array(v.any()), ['a', 1]],
])('gives up strict mode rather than a value that it cannot express: %#', async (field, value) => {
  const { strict, schema } = await formatOf(toJsonSchema(v.object({ field })));
  expect(strict).toBeUndefined();
  expect(new Validator(schema).validate({ field: value }).valid).toBe(true);
});

it("leaves a tool's optional params optional", async () => {
  const parameters = toJsonSchema(v.object({ text: v.optional(v.string()) }));
  expect((await sent({ tools: [{ name: 'note', description: 'Notes.', parameters }] })).tools).toEqual([
    {
      type: 'function',
      function: {
        name: 'note',
        description: 'Notes.',
        parameters: { type: 'object', properties: { text: string }, required: [] },
      },
    },
  ]);
});
