import { defineAction, defineLoop, ModelError, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, it } from 'vitest';
import { measure, table } from './measure.mjs';
import * as extract from './tasks/extract.mjs';
import * as logs from './tasks/log-analyze.mjs';
import * as lookup from './tasks/lookup.mjs';

const person = { name: 'Maria Lopez', age: 34, city: 'Madrid' };
const steps = [
  { action: 'find_order', params: { order: 'A17' } },
  { action: 'track_parcel', params: { parcel: 'P-204' } },
];
const finding = (evidence) => ({
  action: 'extract_anomalies',
  params: { type: 'attack', severity: 'high', evidence, explanation: 'Bad.' },
});
const report = { answer: '# Report' };

it.each([
  [true, extract, 0, [], person],
  [false, extract, 0, [], { ...person, age: 43 }],
  [true, lookup, 0, [...steps, { answer: 'In Lisbon.' }]],
  [false, lookup, 0, [...steps, { answer: 'In Tallinn.' }]],
  [false, lookup, 0, [...steps, { answer: 'In <|x|> Lisbon.' }]],
  [true, logs, 0, [finding('UNION%20SELECT'), report]],
  [true, logs, 1, [finding('Failed password'), report]],
  [false, logs, 1, [finding('Accepted publickey'), report]],
])('scores a run as %s: %#', async (passed, task, index, turns, extract_person = []) => {
  const model = scriptedModel(turns, { forge: { extract_person } });
  expect(await measure(model, task.loop, task.cases[index])).toMatchObject({ passed, reason: 'exit' });
  model.assertDone();
});

it('counts first replies, cut-off ones, and those that match the schema with no mending', async () => {
  const [first, second] = steps.map((step) => ({ ...step, thought: 'Next.' }));
  const unwrapped = '{"@action":"directly_answer","answer_payload":"Lisbon"}';
  const model = scriptedModel([first, { text: '{"call":', finish: 'length' }, second, unwrapped], {
    protocol: 'schema',
  });
  const runs = [await measure(model, lookup.loop, lookup.cases[0])];
  expect(table([{ protocol: 'schema', task: 'lookup', runs }])).toContain(
    '| schema | lookup | 1/1 | 2/3 | 1/4 | 2/3 | 3 |',
  );
});

it("counts a guard's rejected reply, and doesn't blame the model for its connection", async () => {
  const turns = [
    new ModelError('transient', 'dropped', { retryAfterMs: 0 }),
    ...Array(3).fill(steps[0]),
    { answer: '?' },
  ];
  const model = scriptedModel(turns, { forge: { reflect: ['No JSON.'] } });
  expect(await measure(model, lookup.loop, lookup.cases[0])).toMatchObject({ firsts: 5, badFirsts: 1 });
  model.assertDone();
});

it('takes a null in a list for a value, and a null field for one left out', async () => {
  const params = v.object({ cells: v.array(v.nullable(v.string())), note: v.optional(v.string()) });
  const actions = [defineAction({ name: 'put', description: 'Puts.', params, handle: () => op.Exit() })];
  const turn = { action: 'put', thought: 'Next.', params: { cells: [null], note: null } };
  const loop = defineLoop({ name: 'cells', instruction: 'Put them.', actions });
  const run = await measure(scriptedModel([turn], { protocol: 'schema' }), loop, { input: 'Go.', passes: () => true });
  expect(run).toMatchObject({ held: 1, matched: 1 });
});
