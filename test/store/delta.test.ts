import fc from 'fast-check';
import { expect, test } from 'vitest';
import { diff, patch } from '../../src/store/delta.js';

const key = fc.constantFrom(
  'a',
  'b',
  'c',
  '0',
  '1',
  '01',
  '-1',
  '4294967294',
  '4294967295',
  '__proto__',
  'constructor',
  'length',
  '',
);
const text = fc
  .array(fc.constantFrom('a'.repeat(40), 'the quick brown fox '.repeat(4), '😀'.repeat(35), '😁', '.'))
  .map((parts) => parts.join(''));
// Few keys and leaves, so that two values have much in common.
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 0, 1, ''),
    text,
    fc.array(tie('json'), { maxLength: 5 }),
    fc.array(fc.tuple(key, tie('json')), { maxLength: 6 }).map(Object.fromEntries),
  ),
}));
const stored = (value) => JSON.parse(JSON.stringify(value));

function expectRoundTrip(before, after) {
  const base = stored(before);
  expect(JSON.stringify(patch(base, stored(diff(before, after))))).toBe(JSON.stringify(after));
  expect(JSON.stringify(base)).toBe(JSON.stringify(before));
}

test.each([
  ['any values', json],
  ['texts', text],
  ['lists', fc.array(fc.oneof(fc.nat(3), fc.array(fc.nat(1), { maxLength: 2 })))],
  ['objects with gaps', fc.array(fc.tuple(key, fc.constantFrom(undefined, 1, [1]))).map(Object.fromEntries)],
])("a stored patch gives the later of two %s, in its keys' order, and leaves the earlier alone", (_, value) => {
  fc.assert(fc.property(value, value, expectRoundTrip), { seed: 1, numRuns: 2_000 });
});

test('so does a list that was spliced', () => {
  const items = fc.array(json, { maxLength: 6 });
  fc.assert(
    fc.property(items, items, fc.nat(6), fc.nat(3), (list, added, start, removed) =>
      expectRoundTrip({ list }, { list: list.toSpliced(start, removed, ...added) }),
    ),
    { seed: 1, numRuns: 1_000 },
  );
});

const list = Array.from({ length: 500 }, (_, id) => ({ id }));
const keyed = (keyOf) => Object.fromEntries(list.map((item) => [keyOf(item.id), item]));
const [byNumber, byName] = [keyed((id) => id * 2), keyed((id) => `n${id}`)];
const { n7, ...others } = byName;
const page = JSON.stringify(list);

test.each([
  ['an item added last', list, [...list, 1]],
  ['an item added first to a copy', list, [1, ...structuredClone(list)]],
  ['a window that slid', list, [...list.slice(1), 1]],
  ['one item changed', list, list.with(250, { id: -1 })],
  ['a numeric id among the others', byNumber, { ...byNumber, 251: 1 }],
  ['a numeric id beside names', byName, { ...byName, 251: 1 }],
  ['a key added first', byName, { first: 1, ...byName }],
  ['a key moved last', byName, { ...others, n7 }],
  ['a key moved first', byName, { n7, ...others }],
  ['a text that grew', page, `${page}!`],
  ['a text changed at both ends', `1${page}2`, `3${page}4`],
  ['a last item that moved and grew', ['a', `b${page}`], ['a', 'b', 'c', `d${page}!`]],
])('%s is a small change', (_, before, after) => {
  expectRoundTrip(before, after);
  expect(JSON.stringify(diff(before, after)).length).toBeLessThan(100);
});

test("a change that doesn't fit is refused", () => {
  expect(() => patch({ a: [] }, [['set', ['a', 3], 1]])).toThrow("a.3, which doesn't exist");
  expect(() => patch({}, [['set', ['__proto__', 'polluted'], 1]])).toThrow("doesn't exist");
  expect(() => patch({ a: 1 }, [['append', ['a'], 'x']])).toThrow("doesn't fit");
});
