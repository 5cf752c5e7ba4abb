import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readEntries } from '../../../loops/http-flow-analyze/entries.js';
import { analyze, answer, entry, harOf, read } from './har.js';

it('finds the entries that JSON.parse finds, wherever the chunks end', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\[]{},:é😀\n a') });
  const entries = fc.array(fc.oneof(fc.jsonValue(), fc.dictionary(text, fc.array(text))));
  await fc.assert(
    fc.asyncProperty(entries, fc.integer({ min: 1, max: 9 }), fc.constantFrom(0, 2), async (list, size, indent) => {
      const har = { log: { comment: 'x'.repeat(8_200), pages: [{ entries: [1] }], entries: list, after: [2] } };
      const bytes = Buffer.from(JSON.stringify(har, null, indent));
      const chunks = [bytes.subarray(0, 8_200)];
      for (let at = 8_200; at < bytes.length; at += size) chunks.push(bytes.subarray(at, at + size));
      const found = [];
      for await (const batch of readEntries(
        { name: 'a.har', open: () => ReadableStream.from(chunks) },
        new AbortController().signal,
      ))
        found.push(...batch.map((json) => JSON.parse(json)));
      expect(JSON.stringify(found)).toBe(JSON.stringify(list));
    }),
    { seed: 1 },
  );
});

it.each([
  ['more than 100,000 requests', () => `${'{},'.repeat(1e6)}{}`],
  ['500,000 values', () => '['.repeat(1e7)],
  ['500,000 values', () => `{"request":{"headers":[${'{},'.repeat(1e6)}{}]}}`],
])('refuses a small gzip that holds %s', async (why, entries) => {
  const { result } = await analyze(gzipSync(`{"log":{"entries":[${entries()}]}}`), []);
  expect(result).toMatchObject({ status: 'failed', answer: expect.stringContaining(why) });
});

it.each([
  ['text', { text: `hello ${'"\\'.repeat(3e6)}` }],
  ['Base64', { text: btoa('hello '.repeat(1e6)), encoding: 'base64' }],
])('reads the start of a huge body in %s, and says so', async (_name, content) => {
  const har = harOf([entry('https://a.test/'), { ...entry('https://a.test/big'), response: { status: 200, content } }]);
  const { result, model } = await analyze(har, [read(2), answer]);
  expect(model.prompts[1]).toContain('hello ');
  expect(result.answer).toContain('Only the first 4 MB of a body were read, in #2.');
});
