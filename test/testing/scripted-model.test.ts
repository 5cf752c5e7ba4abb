import { getEventListeners } from 'node:events';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it } from 'vitest';
import { ModelError } from '../../src/model/model-error.js';
import { ask, forge, requestWith, turn } from './ask.js';

const string = { type: 'string' };
const write = { action: 'write', thought: 'Why not.', params: { path: 'a.txt' }, blocks: { FILE: 'one\ntwo' } };
const parameters = {
  type: 'object',
  properties: { path: string, comment: string, content: string },
  required: ['path', 'content'],
};
const tools = [{ name: 'write', description: '', parameters }];
const schema = {
  type: 'object',
  properties: {
    call: {
      anyOf: [
        { ...parameters, properties: { '@action': { enum: ['write'] }, ...parameters.properties } },
        { properties: { '@action': { const: 'directly_answer' }, note: string, answer_payload: string } },
      ],
    },
  },
};

describe('a turn', () => {
  it('is JSON and blocks under text', async () => {
    const model = scriptedModel([write, { answer: 'Done.' }]);
    expect((await ask(model)).text).toBe(
      '{"@action":"write","human_readable_thought":"Why not.","path":"a.txt"}\n<|FILE_n0nce|>\none\ntwo\n<|FILE_END_n0nce|>',
    );
    expect((await ask(model)).text).toBe(
      '{"@action":"directly_answer"}\n<|FINAL_ANSWER_n0nce|>\nDone.\n<|FINAL_ANSWER_END_n0nce|>',
    );
  });

  it('is text and calls under tools', async () => {
    const model = scriptedModel([[write, { action: 'ping' }], { answer: 'Done.' }], { protocol: 'tools' });
    expect(await ask(model, { tools })).toMatchObject({
      text: 'Why not.',
      calls: [
        { name: 'write', arguments: '{"path":"a.txt","content":"one\\ntwo"}' },
        { name: 'ping', arguments: '{}' },
      ],
    });
    expect(await ask(model, { tools })).toMatchObject({ text: 'Done.', calls: [] });
  });

  it('is one wrapped object under schema', async () => {
    const model = scriptedModel([write, { answer: 'Done.' }], { protocol: 'schema' });
    expect(JSON.parse((await ask(model, { schema })).text)).toEqual({
      call: { '@action': 'write', human_readable_thought: 'Why not.', path: 'a.txt', content: 'one\ntwo' },
    });
    expect((await ask(model, { schema })).text).toBe('{"call":{"@action":"directly_answer","answer_payload":"Done."}}');
  });

  it('may be raw text, cut-off text, an error or a function', async () => {
    const busy = new ModelError('transient', 'busy');
    const model = scriptedModel(['a {{nonce}}', { text: 'cu', finish: 'length' }, busy, async ({ nonce }) => nonce], {
      chunkSize: 1,
    });
    expect((await ask(model)).deltas.map((delta) => 'text' in delta && delta.text)).toEqual([...'a n0nce']);
    expect(await ask(model)).toMatchObject({ text: 'cu', finish: 'length' });
    await expect(ask(model)).rejects.toBe(busy);
    expect((await ask(model)).text).toBe('n0nce');
    model.assertDone();
  });

  it.each([
    ['text', { acton: 'write' }, /needs "action"/],
    ['tools', { action: 'write', blocks: { FILE: 'x' } }, /which param of "write" the block FILE/],
  ] as const)('that %s cannot carry is refused', async (protocol, bad, message) => {
    const model = scriptedModel([bad as never], { protocol });
    await expect(ask(model, { tools })).rejects.toThrow(message);
    expect(() => model.assertDone()).toThrow(message);
  });
});

it('keeps forge calls and other loops out of the order of turns', async () => {
  const model = scriptedModel(['first'], {
    forge: { judge: { ok: true }, pick: [{ n: 1 }, { n: 2 }] },
    loops: { child: ['of the child'] },
  });
  expect((await ask(model, forge('judge'))).text).toBe('{"@action":"judge","ok":true}');
  expect((await ask(model, forge('judge'))).text).toBe('{"@action":"judge","ok":true}');
  expect((await ask(model, forge('pick'))).text).toBe('{"@action":"pick","n":1}');
  expect((await ask(model, { purpose: turn('child') })).text).toBe('of the child');
  expect(() => model.assertDone()).toThrow('Left: 1 turn(s), 1 forge call(s) "pick".');
  expect((await ask(model)).text).toBe('first');
  expect(model.requests).toHaveLength(5);
  expect(model.prompts).toEqual([expect.stringContaining('hello'), expect.stringContaining('hello')]);
  expect(model.forgePrompts('pick')).toEqual([expect.stringContaining('Judge this.')]);
});

it('fails on an unexpected call, and remembers it', async () => {
  const model = scriptedModel(['only']);
  await expect(ask(model, forge('reflect'))).rejects.toMatchObject({
    kind: 'fatal',
    message: 'The script has no reply for the forge call "reflect". Left: 1 turn(s).',
  });
  await ask(model);
  await expect(ask(model, { purpose: turn('notes', 2) })).rejects.toThrow('turn 2 of "notes". Left: nothing.');
  expect(() => model.assertDone()).toThrow(/"reflect".*\n.*turn 2/);
});

it('stops on abort, while it waits and while it streams', async () => {
  const model = scriptedModel([() => new Promise<string>(() => {}), 'abc', 'last'], { chunkSize: 1 });
  const waiting = new AbortController();
  const pending = ask(model, { signal: waiting.signal });
  waiting.abort(new Error('stop'));
  await expect(pending).rejects.toThrow('stop');

  const streaming = new AbortController();
  let deltas = 0;
  const stream = model.generate(requestWith({ signal: streaming.signal }), () => streaming.abort(++deltas));
  await expect(stream).rejects.toBe(1);
  expect(deltas).toBe(1);

  const { signal } = new AbortController();
  await ask(model, { signal });
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});
