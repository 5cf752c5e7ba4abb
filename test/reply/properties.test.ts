import fc from 'fast-check';
import { expect, test } from 'vitest';
import { block, close, open, parse } from './parse.js';

const SETTINGS = { seed: 20261231, numRuns: 2000 };
const TEXT_PIECES = [
  ...'{}[]"\',:\\/*<|> \n\rau1😀',
  ...['\\n', '\\u00e9', '\\ud83d\\ude00', '<think>', '</think>', '"@action"', '"@action":"note"', '"call":', 'True'],
  ...['{"@action":"ping"}', "{'@action':'ping'}", '{"@action":"note","text":"', '{"a":', '"}', ' //', ' /*', '*/'],
  ...[open('A', 'zz'), close('A', 'zz')],
];
const joined = (pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 14 }).map((parts) => parts.join(''));
const trickyText = joined(TEXT_PIECES);
const soup = joined([...TEXT_PIECES, open(), close(), open('B'), close('B'), `\n${open()}\n`]);
const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 6 });
const key = fc.oneof(fc.string(), trickyText, fc.constantFrom('__proto__', 'call', 'params'));
const value = fc.oneof(trickyText, fc.string({ unit: 'binary' }), fc.jsonValue({ maxDepth: 3 }));
const reply = fc
  .record({
    entries: fc.array(fc.tuple(key, value), { maxLength: 4 }),
    actionAt: fc.nat(4),
    indent: fc.constantFrom(0, 2),
    isWrapped: fc.boolean(),
  })
  .map(({ entries, actionAt, indent, isWrapped }) => {
    const call = Object.fromEntries(entries.toSpliced(actionAt, 0, ['@action', 'note']));
    const text = JSON.stringify(isWrapped ? { call } : call, null, indent);
    return { text, fields: JSON.parse(JSON.stringify(Object.fromEntries(entries))) };
  });
// A last CR would join the line break before the closing marker.
const content = trickyText.filter((text) => !text.endsWith('\r'));

test('neither the result nor the streams depend on chunking', () => {
  fc.assert(
    fc.property(
      soup,
      fc.constantFrom('', '{"@action":"note","text":"x"}'),
      soup,
      sizes,
      (before, call, after, cuts) => {
        const whole = parse(before + call + after);
        const cut = parse(before + call + after, cuts);
        expect(cut.result).toEqual(whole.result);
        if (whole.result.ok) expect(cut.streamed).toEqual(whole.streamed);
      },
    ),
    { ...SETTINGS, numRuns: 20_000 },
  );
});

test('any serialised action and any block come back exactly, in whole characters', () => {
  fc.assert(
    fc.property(reply, content, sizes, ({ text, fields }, body, cuts) => {
      const { result, streamed, pieces } = parse(`${text}\n${block(body)}`, cuts);
      expect(result).toEqual({ ok: true, action: 'note', fields, blocks: { FINAL_ANSWER: body } });
      expect(streamed['<FINAL_ANSWER>'] ?? '').toBe(body);
      expect(pieces.filter(({ piece }) => !piece.isWellFormed())).toEqual([]);
    }),
    SETTINGS,
  );
});

test('a streamed field adds up to its value', () => {
  fc.assert(
    fc.property(trickyText, sizes, (text, cuts) => {
      expect(parse(JSON.stringify({ '@action': 'note', text }), cuts).streamed.text ?? '').toBe(text);
    }),
    SETTINGS,
  );
});

test('no prefix that cuts the object or a block is accepted', () => {
  fc.assert(
    fc.property(reply, content, fc.boolean(), ({ text }, body, isBlockFirst) => {
      const whole = isBlockFirst ? block(body) + text : text + block(body);
      // Until `<|`, nothing shows that a block was to follow.
      const harmless = isBlockFirst ? [] : [text.length, text.length + 1];
      const lengths = Array.from({ length: whole.length }, (_, length) => length);
      expect(lengths.filter((length) => parse(whole.slice(0, length)).result.ok)).toEqual(harmless);
    }),
    { ...SETTINGS, numRuns: 500 },
  );
});
