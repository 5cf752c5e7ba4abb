// The fixture is a run of `office`, exported by the last release of format 1.

import { readFileSync } from 'node:fs';
import { createRuntime, defineLoop, exportRun, memoryStore, op, parseRun, replay } from 'loopchart';
import { defaultLoop } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';
import { readStanding } from '../../src/store/steps.js';
import { expectEveryStateToGoOn } from './any-state.js';
import { attend, office, officeModel } from './office.js';
import { open } from './stores.js';

const old = parseRun(readFileSync(new URL('../fixtures/store/v1-office.export', import.meta.url), 'utf8'));
const ending = old.steps.flatMap(({ events }) => events).findLast(({ type }) => type === 'result');

test('a run of format 1 replays the same, with every hook and handler', async () => {
  expect(await replay(office, old, { rerun: true })).toMatchObject({
    ok: true,
    text: expect.stringContaining('the same'),
  });
});

test("but not if its loop's own words in the prompt have changed", async () => {
  const report = await replay(office.with({ reactive: 'Known: {{ vars.facts }}' }), old);
  expect(report).toMatchObject({ ok: false, text: expect.stringContaining('Known: []') });
});

test('a run of format 1 goes on from each of its steps, and can then be read and exported', {
  tags: 'long',
}, async () => {
  const phases = new Set();
  for (let count = 1; count < old.steps.length - 1; count++) {
    const store = memoryStore();
    const steps = old.steps.slice(0, count);
    for (const [index, step] of steps.entries()) store.append(index, step, { ...old.summary, status: 'running' });
    const standing = readStanding(steps);
    for (const { phase } of standing) phases.add(phase);
    const cutOff = standing.filter(({ phase, context }) => phase === 'handle' && context.action.params.text === 'paid');

    const result = await attend(await createRuntime({ model: officeModel(), store }).resume(office, 'r'));
    const where = `after step ${count}`;
    expect(result, where).toMatchObject({ status: ending.status, reason: ending.reason, answer: ending.answer });
    expect(result.vars.facts, where).toHaveLength(ending.vars.facts.length - cutOff.length);
    const stored = store.read('r');
    expect(stored.steps.slice(0, count), where).toEqual(steps);
    if (count % 10 === 0) expect(readStanding(parseRun(exportRun(stored)).steps)[0].context.vars).toEqual(result.vars);
  }
  expect([...phases]).toEqual(
    expect.arrayContaining(['spin', 'reflection', 'verification', 'perception', 'join', 'finalize']),
  );
});

test.each([
  [op.Exit({ answer: 'Booked.' }), { status: 'completed', answer: 'Booked.' }],
  [op.Fail('No seat is left.'), { status: 'failed', error: { message: 'No seat is left.' } }],
])('a run of default in format 1, whose chosen loop waits, ends as that loop does (%#)', async (response, expected) => {
  const { summary, steps } = parseRun(
    readFileSync(new URL('../fixtures/store/v1-default.export', import.meta.url), 'utf8'),
  );
  const store = memoryStore();
  for (const [index, step] of steps.entries()) store.append(index, step, summary);
  const loop = defaultLoop({ loops: [defineLoop({ name: 'booking', instruction: 'Book.', usage: 'For seats.' })] });
  const runtime = createRuntime({ model: scriptedModel(() => ({ answer: 'My own.' })), store });
  const run = await runtime.respond(loop, 'r', summary.waits[0].waitId, response);
  expect(await run.result).toMatchObject(expected);
});

test.each(['v2', 'v3'])('a run of %s in SQLite goes on from each of its steps', { tags: 'long' }, (version) =>
  expectEveryStateToGoOn(version, open),
);
