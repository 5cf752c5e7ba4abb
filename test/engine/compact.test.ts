import { createRuntime, memoryStore, op, replay } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { action, follow, loopWith, play } from './harness.js';

const params = v.object({ page: v.number(), notes: v.optional(v.string()) });
const read = action(
  'read',
  ({ params: { page }, deps }) => {
    deps?.push(page);
    return op.Continue({ feedback: `Page ${page} says: ${'word '.repeat(700)}` });
  },
  { params, parallel: true },
);
const reader = loopWith({ actions: [read], compactAt: 8_000 });
const reading = (page, notes) => ({ action: 'read', params: { page, notes } });
const pages = (count, notes) => Array.from({ length: count }, (_, index) => reading(index + 1, notes));
const recalling = (id) => ({ action: 'recall_result', params: { id } });
const done = { answer: 'Read.' };
const forge = { summarize_history: { summary: 'Pages were read.' } };
const largestPrompt = (events) => Math.max(...events.of('prompt').map(({ tokens }) => tokens));

describe.each(['text', 'tools', 'schema'])('under %s', (protocol) => {
  test('compactAt clears the oldest results in large steps, with no model call, and the model can get one back', async () => {
    const [deps, store] = [[], memoryStore()];
    const turns = [[reading(101), reading(102)], ...pages(24), recalling('1-2'), recalling('3'), recalling('99'), done];
    const { result, model, events } = await play(reader, turns, {
      script: { protocol },
      runtime: { store },
      run: { deps },
    });
    expect(result.answer).toBe('Read.');
    model.assertDone();
    expect(largestPrompt(events)).toBeLessThanOrEqual(8_000);
    expect(events.of('compaction').map(({ cleared }) => cleared)).toEqual([true, true, true, true]);

    const [before, after] = [model.prompts[25], model.prompts.at(-1)];
    expect(model.prompts[0] + JSON.stringify(model.requests[0].tools)).not.toContain('recall_result');
    expect(before).toContain('[Cleared: the result of read. recall_result "1-2" shows it.]');
    expect(before).not.toMatch(/Page (102|2) says/);
    expect(model.prompts[26]).toContain(`Page 102 says: ${'word '.repeat(699)}`);
    expect(after).toMatch(/Page 2 says.*No result has that id/s);
    expect(deps).toHaveLength(26);
    expect((await replay(reader, store.read(result.runId))).difference).toBeUndefined();
  });
});

test('a history that clearing would hardly shorten is summarised', async () => {
  const { events } = await play(reader, [...pages(8, 'note '.repeat(1_500)), done], { script: { forge } });
  expect(events.of('compaction')[0]).toMatchObject({ summary: 'Pages were read.' });
  expect(largestPrompt(events)).toBeLessThanOrEqual(8_000);
});

test("an instruction longer than compactAt doesn't have the history shortened in every turn", async () => {
  const loop = reader.with({ instruction: 'Read well. '.repeat(10_000), compactAt: 24_000 });
  const { result, events } = await play(loop, [...pages(20), done], { script: { forge } });
  expect([result.answer, events.of('compaction').length]).toEqual(['Read.', 3]);
});

test('a cleared picture is shown again with its result', async () => {
  const files = [{ name: 'a.png', mediaType: 'image/png', base64: 'AAAA' }];
  const loop = reader.with({ actions: [read, action('shoot', () => op.Continue({ files }))] });
  const turns = [{ action: 'shoot' }, ...pages(9), recalling('1'), done];
  const { model } = await play(loop, turns, { script: { accepts: ['image/png'] } });
  const counts = model.requests.map(({ messages }) => messages.flatMap((message) => message.files ?? []).length);
  expect([counts[1], ...counts.slice(-2)]).toEqual([1, 0, 1]);
});

test("an action of the user's that is called recall_result runs, and its loop is summarised", async () => {
  const own = action('recall_result', () => op.Continue({ feedback: 'My own.' }));
  const turns = [...pages(9), { action: 'recall_result' }, done];
  const { model, events } = await play(reader.with({ actions: [read, own] }), turns, { script: { forge } });
  expect(model.prompts.at(-1)).toContain('My own.');
  expect(events.of('compaction').map(({ cleared }) => cleared)).toEqual([undefined]);
});

test('compactAt also bounds the earlier conversation', async () => {
  const model = scriptedModel(({ purpose }) => (purpose.iteration <= 2 ? reading(1) : done), { forge });
  const runtime = createRuntime({ model });
  for (let message = 0; message < 12; message++) {
    const run = runtime.run(reader, 'Read on.', { thread: 't' });
    const events = follow(run);
    await run.result;
    expect([largestPrompt(events) <= 8_000, events.of('compaction')]).toEqual([true, []]);
  }
  expect(model.prompts.at(-1)).toContain('Pages were read.');
});
