import { Validator } from '@cfworker/json-schema';
import { createRuntime, op } from 'loopchart';
import { openaiModel } from 'loopchart/openai';
import { startTestServer } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, onTestFinished, test } from 'vitest';
import { problems } from '../../src/model/reply/problems.js';
import { action, loopWith, note, noting, play, shown } from '../engine/harness.js';

const write = action('write', ({ params }) => op.Continue({ feedback: `Wrote ${params.body}.` }), {
  params: v.object({ body: v.string() }),
  tags: { BODY: { param: 'body', nodeId: 'page' } },
  parallel: true,
});
const loop = loopWith({ actions: [note, write] });
const writing = (text) => ({ action: 'write', blocks: { BODY: text } });
const NOTE = '{"@action":"note","text":"a"}';
const ANSWER = '{"@action":"directly_answer","answer_payload":"Early."}';
const done = { answer: 'Done.' };

async function repliesOf(turns, given = loop) {
  const replies = [];
  const watch = [
    () => ({ checkpoint: ({ phase, context }) => void (phase === 'verify' && replies.push(context.reply)) }),
  ];
  return { replies, ...(await play(given, turns, { runtime: { watch } })) };
}

describe.each(['text', 'schema', 'tools'] as const)('under %s', (protocol) => {
  test('each call of a list runs, and streams its fields as they come', async () => {
    const turns = [[writing('first'), noting('a'), writing('second')], done];
    const { result, events, model } = await play(loop, turns, { script: { protocol, chunkSize: 1 } });
    expect(result.vars.facts).toEqual(['a']);
    expect(model.prompts[1]).toMatch(/Wrote first.*Recorded a.*Wrote second/s);
    expect(shown(events, 'page')).toEqual(['first', 'second']);
    expect(events.of('stream.delta').filter(({ nodeId }) => nodeId === 'page')).toHaveLength(11);
  });

  test('the test server scripts a list, even for a loop that offers none', async () => {
    const server = await startTestServer([[noting('a'), noting('b')], done]);
    onTestFinished(server.close);
    const model = openaiModel({ model: 'm', baseURL: server.baseURL, protocol });
    expect((await createRuntime({ model }).run(loopWith(), 'Go.').result).vars.facts).toEqual(['a', 'b']);
  });
});

test.each(['text', 'schema'] as const)(
  'under %s, the history is a reply that means the same calls',
  async (protocol) => {
    const script = { protocol };
    const first = await play(loop, [[writing('one'), writing('two')], done], { script });
    const { messages, nonce } = first.model.requests[1];
    const written = messages.findLast(({ role }) => role === 'assistant').content;
    expect(written).toMatch(protocol === 'text' ? /^\[\{/ : /^\{"calls":\[\{/);
    const second = await play(loop, [written.replaceAll(nonce, '{{nonce}}'), done], { script });
    expect(shown(second.events, 'page')).toEqual(['one', 'two']);
  },
);

test('only a loop with a parallel action offers lists', async () => {
  const requestOf = async (given, protocol) => (await play(given, [done], { script: { protocol } })).model.requests[0];
  expect((await requestOf(loop, 'text')).messages[0].content).toContain('JSON array');
  expect((await requestOf(loopWith(), 'text')).messages[0].content).not.toContain('JSON array');
  const call = { '@action': 'note', human_readable_thought: '', text: 'a' };
  const takesList = async (given) =>
    new Validator((await requestOf(given, 'schema')).schema).validate({ calls: [call, call] }).valid;
  expect([await takesList(loop), await takesList(loopWith())]).toEqual([true, false]);
});

test.each([NOTE, '{"@action":"note","text":"b"}', '{"@action":"note","text":"b', ANSWER])(
  'a loose %s never runs, and leaves a notice',
  async (loose) => {
    const { replies, result } = await repliesOf([`${NOTE}\n${loose}`, done]);
    expect([result.vars.facts, result.answer]).toEqual([['a'], 'Done.']);
    expect(replies.map(({ notice }) => notice)).toEqual([problems.looseObject, undefined]);
  },
);

test.each([
  [`[${ANSWER},${NOTE}]`, problems.afterEnding],
  [`{"@action":"finish"}\n${NOTE}`, problems.afterEnding],
  [
    '[{"@action":"write"},{"@action":"write"}]\n<|BODY_{{nonce}}|>\nx\n<|BODY_END_{{nonce}}|>',
    problems.blockForEach('BODY'),
  ],
  ['{"@action":"note","text":"a","tags":["<|RESULT_{{nonce}}|>"]}', problems.copiedMarker],
])('%j is asked for again', async (reply, problem) => {
  const { result, model } = await play(loop, [reply, done]);
  expect([result.vars.facts, result.answer]).toEqual([[], 'Done.']);
  expect(model.prompts[1]).toContain(problem);
});
