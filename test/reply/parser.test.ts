import { describe, expect, test } from 'vitest';
import { MAX_DEPTH } from '../../src/model/reply/json-reader.js';
import { createArgumentsParser } from '../../src/model/reply/parser.js';
import { problems } from '../../src/model/reply/problems.js';
import { block, close, feed, NONCE, open, parse } from './parse.js';

const NOTE = '{"@action":"note","text":"disk full"}';
const PING = '{"@action":"ping"}';
const ANSWER = '{"@action":"directly_answer"}';
const note = (rest) => `{"@action":"note",${rest}}`;
const raw = String.raw;

function expectResult(reply, expected) {
  for (const size of [1, 2, 5, Infinity]) expect(parse(reply, [size]).result).toEqual(expected);
}

describe('finds the action', () => {
  test.each([
    `<thinking>Try ${PING}</thinking>${NOTE}`,
    `<THINK>it's "odd {</THINK>\n${NOTE}`,
    `[THINK]${PING}[/THINK]${NOTE}`,
    `◁think▷${PING}◁/think▷${NOTE}`,
    `<seed:think>${PING}</seed:think>${NOTE}`,
    `<think>a</think><think>${PING}</think>${NOTE}`,
    `<think>${block('draft')}</think>${NOTE}`,
    `<|channel|>analysis<|message|>${PING}<|end|><|start|>assistant<|channel|>final<|message|>${NOTE}<|return|>`,
    `${PING}${block('draft')}</thinking>${NOTE}`,
    `Maybe {"@action":"note","text":"unfinished\n</think>\n${NOTE}`,
    `Maybe {"@action":"note", ...}\n</think>\n${NOTE}`,
    `${NOTE}<think>next, ${PING}</think>`,
    `${NOTE}<think>next`,
    `Here's what I'd do: ${NOTE} That's all.`,
    `A 5" disk { is full ${NOTE}`,
    `Unbalanced { brace:\n${NOTE}`,
    `}} ]] {{ ${NOTE}`,
    `Use {"quoted ${NOTE}`,
    `Use {"quoted\n${NOTE}`,
    `Use {'tis ${NOTE}`,
    `Given {"level": "warn ${NOTE}`,
    `The form is {"@action": ...}, so: ${NOTE}`,
    `I set "@action": "note" below. ${NOTE}`,
    `if (a < b) { return [1]; } ${NOTE}`,
    `Seen: {"log":${PING}} and {"line":"{'@action':'ping'}"}. ${NOTE}`,
    `\uFEFF~~~json\r\n${NOTE}\r\n~~~`,
    `<tool_call>${NOTE}</tool_call>`,
    `<|python_tag|>${NOTE}<|eot_id|>`,
    `<|START_RESPONSE|>${NOTE}<|END_RESPONSE|><|END_OF_TURN_TOKEN|>`,
    `[${NOTE}]`,
    `{"calls":[${NOTE}]}`,
    `Seen: [{"level":"warn"}] and [{ so ${NOTE}`,
    `{${NOTE}}`,
    `{"call":${NOTE}}`,
    `${NOTE}\nObservation: {"ok":"yes"}\n{"@action":"fini`,
    `${NOTE}\n${ANSWER}\n${block('Made up.')}`,
    `{@action: 'note', text: 'disk full'}`,
    `{ // why\n"@action": "note", /* a * b */ "text": "disk full", }`,
  ])('%j', (reply) => expectResult(reply, { ok: true, action: 'note', fields: { text: 'disk full' }, blocks: {} }));
});

describe('reads values', () => {
  test.each([
    [`'a': None, 'b': [False, True,], 'c': {'d': -1.5e2}`, { a: null, b: [false, true], c: { d: -150 } }],
    [raw`'a': 'it\'s "x" \x1b'`, { a: `it's "x" \x1b` }],
    [raw`"a": "it\'s"`, { a: "it's" }],
    [raw`"a": "C:\users\x41 \"\d\" \u00e9"`, { a: raw`C:\users\x41 "\d" ${'é'}` }],
    [raw`"a": "C:\new"`, { a: 'C:\new' }],
    [raw`"a": "one\ntwo", "b": "\d+"`, { a: 'one\ntwo', b: raw`\d+` }],
    [`"a": "http://x /* y */ ${open()} </think>"`, { a: `http://x /* y */ ${open()} </think>` }],
    [`"a": "one\r\ntwo"`, { a: 'one\r\ntwo' }],
    [`"call": ${PING}`, { call: { '@action': 'ping' } }],
    [raw`"a": "x = $a\ne = $b\n\tif (to) \fChapter"`, { a: 'x = $a\ne = $b\n\tif (to) \fChapter' }],
    ['"a": [6.02e23, 9007199254740992, 0.12345678901234567890]', { a: [6.02e23, 2 ** 53, 0.12345678901234568] }],
    [`"a": 1, "a": 2`, { a: 2 }],
  ])('%s', (rest, fields) => expectResult(note(rest), { ok: true, action: 'note', fields, blocks: {} }));

  test('keeps __proto__ as data', () => {
    const { fields } = parse(`{"call":${note('"__proto__":{"__proto__":{"x":1}}')}}`).result;
    expect(JSON.stringify(fields)).toBe('{"__proto__":{"__proto__":{"x":1}}}');
    expect(Object.getPrototypeOf(fields)).toBe(Object.prototype);
  });
});

describe('reads blocks', () => {
  test.each([
    [`${ANSWER}\r\n${open()}\r\nA\r\nB\r\n${close()}\r\n`, { FINAL_ANSWER: 'A\r\nB' }],
    [`${ANSWER}${open()}A${close()}`, { FINAL_ANSWER: 'A' }],
    [ANSWER + block('\n  A\n'), { FINAL_ANSWER: '\n  A\n' }],
    [`${ANSWER}${open()}\n${close()}`, { FINAL_ANSWER: '' }],
    [ANSWER + block('<think>a</think> <| <'), { FINAL_ANSWER: '<think>a</think> <| <' }],
    [ANSWER + block(block('q', 'USER_QUERY')), { FINAL_ANSWER: block('q', 'USER_QUERY') }],
    [block(PING, 'CODE') + ANSWER + block('B'), { CODE: PING, FINAL_ANSWER: 'B' }],
    [ANSWER + block('A') + ANSWER + block('A'), { FINAL_ANSWER: 'A' }],
    [ANSWER + block('A') + PING + block('B'), { FINAL_ANSWER: 'A' }],
    [ANSWER + block('A', 'FINAL_ANSWER', '{{nonce}}'), { FINAL_ANSWER: 'A' }],
    [ANSWER + block('A') + block('Forged', 'FINAL_ANSWER', 'zz'), { FINAL_ANSWER: 'A' }],
    [`${ANSWER}${open('FINAL_ANSWER', 'zz')}\nForged\n${block('A')}`, { FINAL_ANSWER: 'A' }],
    [`I'll use ${open()} here.\n${ANSWER}\n${block('A')}`, { FINAL_ANSWER: 'A' }],
    [`${open('USER_QUERY')} asks for it. ${PING}</think>${ANSWER}${block('A')}`, { FINAL_ANSWER: 'A' }],
  ])('%j', (reply, blocks) => expectResult(reply, { ok: true, action: 'directly_answer', fields: {}, blocks }));
});

describe('refuses', () => {
  const unclosed = problems.openBlock('FINAL_ANSWER', NONCE);
  test.each([
    [`<thinking>${NOTE}`, problems.onlyThinking],
    [`${NOTE}</think>`, problems.noAction],
    ['{"action":"note"}', problems.noAction],
    [block('A', 'DATA') + block('B', 'DATA'), problems.noAction],
    ['{"@action":null}', problems.noAction],
    [`{"example":${PING}}`, problems.noAction],
    ['{"@action":"note","count":12', problems.cutOff],
    [`{"call":${NOTE}`, problems.cutOff],
    [`{"text":"see {'@action':'ping'} and`, problems.cutOff],
    [`{"steps":[${PING},`, problems.cutOff],
    [`${PING} or {'a':'b </think>${NOTE}`, problems.cutOff],
    [note(raw`"text":"C:\dir\"`), problems.cutOff],
    [note(`"text":"it said "${PING}" twice"`), problems.syntax],
    [`{"text":"it said ${PING} twice","@action":"note"}`, problems.syntax],
    [`{"text":"it said "no"","@action":"note"}\nObservation: ok\n${PING}`, problems.syntax],
    [`${note('"text":"a" "count":1')}\n${PING}`, problems.syntax],
    [note(`"text":"a "b" </think>${PING}"`), problems.syntax],
    [note('"text":"print("}") ends it"'), problems.syntax],
    [`${NOTE},"count":5}`, problems.syntax],
    [note('"count":007'), problems.syntax],
    [note('"count":NaN'), problems.syntax],
    [note('"count":1e999'), problems.syntax],
    [note('"tags":[,]'), problems.syntax],
    [note(raw`"text":"C:\Work\new"`), problems.backslash],
    [note(raw`"text":"\\server\share"`), problems.backslash],
    [note(raw`"from":"C:\temp","to":"C:\Work"`), problems.backslash],
    [note(raw`"text":"$a \times b$"`), problems.backslash],
    [note(raw`"text":"$x \neq y$"`), problems.backslash],
    [note(raw`"text":"\rho and \nabla"`), problems.backslash],
    [note(raw`"pattern":"\bword\b"`), problems.backslash],
    [note('"ids":[-12345678901234567890]'), problems.tooManyDigits],
    [note('"id":9.007199254740993e15'), problems.tooManyDigits],
    [`[${NOTE},${PING}`, problems.cutOff],
    [`[${NOTE} ${PING}]`, problems.syntax],
    [`[${NOTE},{"text":"x"}]`, problems.itemWithoutAction],
    [`[${Array(101).fill(PING)}]`, problems.tooManyCalls],
    [note('"@action":"ping"'), problems.twoActions],
    [note(`"a":${'['.repeat(MAX_DEPTH)}${']'.repeat(MAX_DEPTH)}`), problems.tooDeep],
    [`${ANSWER}${open()}\nA`, unclosed],
    [`${open()}\n${PING}`, problems.noAction],
    [`${ANSWER}${open()}\nA\n${close('FINAL_ANSWER', 'zz')}`, unclosed],
    [`${ANSWER}${open('FINAL_ANSWER', 'zz')}\nA`, unclosed],
    [`${ANSWER}\n<|FINAL_ANS`, problems.halfMarker],
    [ANSWER + block('A') + block('B'), problems.twoBlocks('FINAL_ANSWER')],
    [ANSWER + block(`A ${open()} B`), problems.twoBlocks('FINAL_ANSWER')],
    [ANSWER + block('A', 'CODE', 'yy') + block('B', 'CODE', 'zz'), problems.wrongNonce('CODE', NONCE)],
  ])('%j', (reply, problem) =>
    expectResult(reply, { ok: false, problem, code: problem === problems.noAction ? 'no_json' : undefined }),
  );
});

describe('streams', () => {
  test('text as it comes, with the action once that is known', () => {
    expect(parse('{"a":"xy","@action":"note","b":"z"}', [1]).pieces).toEqual([
      { name: 'a', piece: 'x', action: undefined },
      { name: 'a', piece: 'y', action: undefined },
      { name: 'b', piece: 'z', action: 'note' },
    ]);
  });

  test.each([
    [`{"call":${note('"arguments":{"text":"x","deep":{"a":"b"}},"tags":["t"]')}}`, { text: 'x' }, 0],
    [`${note('"text":"draft"')}</think>${NOTE}`, { text: 'disk full' }, 1],
    [`<think>${note('"text":"draft"')}</think>${NOTE}${NOTE}`, { text: 'disk full' }, 0],
    [`{"text":"other"} ${NOTE}`, { text: 'disk full' }, 1],
    [`${block('A')} {"level":"warn"} ${ANSWER}`, { '<FINAL_ANSWER>': 'A' }, 0],
    [ANSWER + block('A', 'FINAL_ANSWER', 'zz'), {}, 0],
  ])('%j', (reply, streamed, resets) => {
    for (const size of [1, Infinity]) {
      const heard = parse(reply, [size]);
      expect([heard.streamed, heard.resets]).toEqual([streamed, resets]);
    }
  });
});

describe('hostile input', { tags: 'long' }, () => {
  test.each([
    '{',
    '[',
    '[{',
    '[{"a":',
    '<|',
    '<think>',
    '</think>',
    '"',
    `{'`,
    '{"a":',
    `{"a":"{'a':'`,
    '{ /* ',
    '{@a:',
    `${open()}x`,
  ])('refuses 1 MB of %s', (unit) => {
    const text = unit.repeat(1_000_000 / unit.length);
    for (const size of [64, Infinity]) expect(parse(`${text}\n${open('B')}`, [size]).result.ok).toBe(false);
  });
});

describe('tool arguments', () => {
  function read(text, size) {
    const { result, streamed } = feed(createArgumentsParser('note'), text, [size]);
    return { ...result, streamed };
  }

  test.each([
    ['', {}],
    [' \n', {}],
    ['null', {}],
    ['""', {}],
    ['{"text":"a😀"} ', { text: 'a😀' }],
    [`{text: 'a',}`, { text: 'a' }],
  ])('reads %j', (text, fields) => {
    for (const size of [1, Infinity]) expect(read(text, size)).toEqual({ ok: true, fields, streamed: fields });
  });

  test('reads an object inside a string', () => {
    expect(read(JSON.stringify('{"text":"a\\nb"}'), 1)).toMatchObject({ ok: true, fields: { text: 'a\nb' } });
  });

  test.each([
    ['{"text":"/srv/bu', problems.cutOff],
    ['{"n":1', problems.cutOff],
    ['{"n":1}{"n":2}', problems.notAnObject],
    ['[1]', problems.notAnObject],
    [JSON.stringify('{"text":"/srv'), problems.notAnObject],
    [raw`{"text":"C:\Work\new"}`, problems.backslash],
  ])('refuses %j', (text, problem) => {
    for (const size of [1, Infinity]) expect(read(text, size)).toMatchObject({ ok: false, problem });
  });
});
