import fc from 'fast-check';
import { memoryStore, op } from 'loopchart';
import { expect, test } from 'vitest';
import { CommitSeries } from '../../src/adapters/commits/series.js';
import { action, loopWith, note, noting, play } from '../engine/harness.js';

async function stepsOfATree() {
  const child = loopWith({ name: 'child', init: () => op.Exit({ answer: 'Found.' }) });
  const fan = action('fan', () => op.Spawn([1, 2].map((n) => ({ loop: child, input: `${n}` }))));
  const store = memoryStore();
  const turns = [noting('a'), { action: 'fan' }, noting('b'), { answer: 'Done.' }];
  await play(loopWith({ children: [child], actions: [note, fan] }), turns, { runtime: { store }, run: { id: 'r' } });
  const { steps } = store.read('r');
  expect(new Set(steps.map(({ runId }) => runId)).size).toBe(3);
  return steps;
}

test("a tree's steps come back to the byte, wherever its commits and series are cut", async () => {
  const steps = await stepsOfATree();
  const cuts = fc.array(fc.constantFrom('none', 'commit', 'series'), {
    minLength: steps.length,
    maxLength: steps.length,
  });
  fc.assert(
    fc.property(cuts, (after) => {
      const [reader, read, open] = [new CommitSeries(), [], []];
      let writer = new CommitSeries();
      for (const [index, step] of steps.entries()) {
        open.push(step);
        if (after[index] === 'none' && index < steps.length - 1) continue;
        read.push(...reader.unpack(writer.pack(open.splice(0))));
        if (after[index] === 'series') writer = new CommitSeries();
      }
      expect(JSON.stringify(read)).toBe(JSON.stringify(steps));
    }),
    { numRuns: 30 },
  );
});

test('so do an event whose fields are missing or in another order, and a var named "step"', async () => {
  const [first, second] = await stepsOfATree();
  const { type, ...rest } = first.events[0];
  const delta = [
    ['set', ['vars', 'step'], 7],
    ['set', ['step'], 'three'],
    ['set', ['step'], 3],
  ];
  const steps = [{ ...first, runId: '', delta, events: [{ type }, { ...rest, type }] }, second];
  expect(JSON.stringify(new CommitSeries().unpack(new CommitSeries().pack(steps)))).toBe(JSON.stringify(steps));
});

test('a flipped bit never gives other steps, and a commit is not read without the one before', async () => {
  const steps = await stepsOfATree();
  const writer = new CommitSeries();
  const [first, second] = [writer.pack(steps.slice(0, 2)), writer.pack(steps.slice(2, 4))];
  expect(() => new CommitSeries().unpack(second)).toThrow();
  const outcomes = new Set();
  for (let bit = 0; bit < first.length * 8; bit++) {
    const damaged = Buffer.from(first);
    damaged[bit >> 3] ^= 1 << (bit % 8);
    try {
      outcomes.add(JSON.stringify(new CommitSeries().unpack(damaged)));
    } catch {
      outcomes.add('refused');
    }
  }
  // The bits that pad the last byte mean nothing.
  outcomes.delete(JSON.stringify(steps.slice(0, 2)));
  expect([...outcomes]).toEqual(['refused']);
});
