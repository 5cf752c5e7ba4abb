// The export was written in format 2, under `tools`, as a thread's second message. That release worded the prompt in
// another way, asked the spin judge after three calls, and reflected on the first failure.
import { readFileSync } from 'node:fs';
import { parseRun, replay } from 'loopchart';
import { expect, test } from 'vitest';
import { finder } from '../fixtures/replay/finder.mjs';

const stored = parseRun(readFileSync(new URL('../fixtures/replay/finder-v2.export', import.meta.url), 'utf8'));

test("a recording replays the same though the engine's wording and judges have changed", async () => {
  expect((await replay(finder, stored, { rerun: true })).difference).toBeUndefined();
});

test('a change in its loop is still found', async () => {
  const { difference } = await replay(finder.with({ instruction: 'Lose it.' }), stored);
  expect(difference.what).toBe('the instruction');
});
