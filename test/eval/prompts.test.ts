// What a real model's replies showed that prompts need.
import { createRuntime, defineLoop, defineTool } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, it } from 'vitest';

const find = defineTool({
  name: 'find',
  description: 'Finds.',
  params: v.object({
    text: v.pipe(v.string(), v.nonEmpty()),
    from: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1)), 1),
    tags: v.pipe(v.array(v.pipe(v.string(), v.maxLength(9))), v.nonEmpty()),
    id: v.pipe(v.string(), v.regex(/^a+$/)),
  }),
  execute: () => 'Found.',
});
const loop = defineLoop({ name: 'finder', instruction: 'Find it.', actions: [find] });

it("ends a forge prompt with the reply's outline, on a retry too", async () => {
  const model = scriptedModel([], { forge: { person: ['Ada is 27.', { name: 'Ada', age: 27 }] } });
  const output = v.object({ name: v.string(), age: v.number() });
  await createRuntime({ model }).forge({ name: 'person', prompt: 'Who?', output });
  const ending = expect.stringMatching(/\{"@action": "person", "name": …, "age": …\}$/);
  expect(model.forgePrompts('person')).toEqual([ending, ending]);
});

it("gives a param's common constraints in words, and loses no other", async () => {
  const model = scriptedModel([{ answer: 'No.' }]);
  await createRuntime({ model }).run(loop, 'hi').result;
  expect(model.prompts[0]).toContain(
    [
      '- text (string)',
      '- from (integer, at least 1, 1 by default, optional)',
      '- tags (list of string (each at most 9 characters), not empty)',
      '- id ({"type":"string","pattern":"^a+$"})',
    ].join('\n'),
  );
});

it('asks the server to bound a thought, but accepts a longer one', async () => {
  const turn = { action: 'finish', thought: 'On and on. '.repeat(40) };
  const model = scriptedModel([turn], { protocol: 'schema' });
  expect((await createRuntime({ model }).run(loop, 'hi').result).status).toBe('completed');
  expect(model.requests[0].schema.properties.call.anyOf[0].properties.human_readable_thought.maxLength).toBe(300);
});
