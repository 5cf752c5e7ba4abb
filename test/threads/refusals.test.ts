// What a provider has refused isn't sent again.
import { createRuntime, ModelError, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { action, follow, loopWith } from '../engine/harness.js';
import { call, deskWith, protocols, refund, textOf } from './desk.js';

const page = action('page', () => op.Continue({ feedback: 'A page that says FLAGGED.' }));
const desk = deskWith({ actions: [page, refund] });

/** A provider with a content filter, and a thread on it. */
function filtered({ loop = desk, store, ...options } = {}) {
  const script = [];
  const isFlagged = ({ messages }) => JSON.stringify(messages).includes('FLAGGED');
  const model = scriptedModel(
    (request) =>
      isFlagged(request) ? new ModelError('refused', 'Filtered.') : (script.shift() ?? { answer: 'Fine.' }),
    options,
  );
  const runtime = createRuntime({ model, store });
  const say = (text, turns = [], more = {}) => {
    script.splice(0, script.length, ...turns);
    return runtime.run(more.loop ?? loop, text, { thread: 't', ...more.options }).result;
  };
  return { say, runtime, model, last: () => textOf(model.requests.at(-1).messages) };
}

describe.each(protocols)('under %s', (protocol) => {
  test('a refused message stays in the thread, and out of later prompts', async () => {
    const { say, last, runtime } = filtered({ protocol, store: memoryStore() });
    await say('My name is Ada.');
    expect((await say('Tell me of FLAGGED.')).reason).toBe('refused');
    expect((await say('Never mind.')).reason).toBe('exit');
    expect(last()).toMatch(/Ada.*left out.*Never mind/s);
    expect(JSON.stringify(await runtime.threads.read('t'))).toContain('Tell me of FLAGGED.');
  });

  test('a refused result is left out, and the model is told which actions ran', async () => {
    const { say, last } = filtered({ protocol });
    expect((await say('Go.', [call('refund', 'A1'), { action: 'page' }])).reason).toBe('refused');
    expect(await say('Hello?')).toMatchObject({ reason: 'exit', vars: { refunded: ['A1'] } });
    expect(last().split('left out, because')[1]).toMatch(/refund.*page/s);
  });
});

test('an edit of a refused message is told which actions ran, without their results', async () => {
  const { say, last } = filtered();
  const { runId } = await say('Go.', [{ action: 'page' }]);
  expect((await say('Stay.', [], { options: { replace: runId } })).reason).toBe('exit');
  expect(last()).toMatch(/had already run.*- page/s);
});

test('a refusal in a child that has the conversation leaves out the message too', async () => {
  const front = loopWith({ children: [desk], init: ({ input }) => op.Spawn({ loop: desk, input, handoff: true }) });
  const { say } = filtered({ loop: front });
  await say('Tell me of FLAGGED.');
  expect((await say('Never mind.')).answer).toBe('Fine.');
});

test("a child's refusal that its parent gets over costs the thread neither the message nor its attachment", async () => {
  const ask = action('ask', () => op.Spawn({ loop: desk, input: 'FLAGGED' }));
  const seen = [];
  const loop = loopWith({
    actions: [ask],
    children: [desk],
    init: ({ attachments }) => void seen.push(attachments.length),
  });
  const { say, last } = filtered({ loop, store: memoryStore() });
  const attachments = [{ name: 'a.txt', open: () => new Blob(['a']).stream() }];
  expect((await say('My name is Ada.', [{ action: 'ask' }], { options: { attachments } })).reason).toBe('exit');
  await say('Hello?');
  expect([seen, last().includes('Ada')]).toEqual([[1, 1], true]);
});

test('a result that a stopped run never showed to the provider costs one message', async () => {
  const { say, last } = filtered();
  await say('My name is Ada.');
  await say('Go.', [{ action: 'page' }], {
    loop: desk.with({ maxIterations: 1, finalize: () => op.Fail('Stopped.', { answer: 'No.' }) }),
  });
  expect([(await say('One?')).reason, (await say('Two?')).reason]).toEqual(['refused', 'exit']);
  expect(last()).toContain('Ada');
});

test('an earlier answer that trips the filter is left out after three refusals in a row', async () => {
  const { say, last } = filtered();
  await say('My name is Ada.');
  await say('Go.', [{ answer: 'It is FLAGGED.' }]);
  const reasons = [];
  for (let message = 0; message < 4; message++) reasons.push((await say('Hello?')).reason);
  expect(reasons).toEqual(['refused', 'refused', 'refused', 'exit']);
  expect(last()).toContain('Ada');
});

test("a long thread's summary is written without what was refused", async () => {
  const { say, model } = filtered({ contextTokens: 4_000, forge: { summarize_history: { summary: 'Talk.' } } });
  await say('Tell me of FLAGGED.');
  for (let message = 0; message < 8; message++) expect((await say('Hello. '.repeat(150))).reason).toBe('exit');
  expect(model.forgePrompts('summarize_history')[0]).toContain('left out');
  expect(model.forgePrompts('summarize_history').join()).not.toContain('FLAGGED');
});

describe('a picture', () => {
  const picture = (name) => ({ name, mediaType: 'image/png', open: () => new Blob([name]).stream() });

  /** Each message goes through a new runtime, as after a restart. Gives how many requests had a file. */
  async function countSent(fail, messages) {
    const store = memoryStore();
    const hasFile = (request) => request.messages.some(({ files }) => files?.length);
    const model = scriptedModel((request) => fail(hasFile(request), model.requests.length) || { answer: 'Fine.' }, {
      accepts: ['image/*'],
    });
    const outcomes = [];
    for (const attachments of messages) {
      const run = createRuntime({ model, store }).run(desk, 'Look.', { thread: 't', attachments });
      const events = follow(run);
      outcomes.push([(await run.result).reason, events.of('warning').length]);
    }
    return { outcomes, sent: model.requests.filter(hasFile).length };
  }

  test('that the server refused is sent once in a thread', async () => {
    const fail = (hasFile) => hasFile && new ModelError('fatal', 'Bad image.', { filesRefused: true });
    const { outcomes, sent } = await countSent(fail, [[picture('a.png')], [], []]);
    expect([outcomes, sent]).toEqual([Array(3).fill(['exit', 1]), 1]);
  });

  test('is not blamed for a request that failed without it too', async () => {
    const fail = (_, count) => count <= 2 && new ModelError('fatal', 'Bad parameter.', { filesRefused: true });
    const { outcomes, sent } = await countSent(fail, [[picture('a.png')], []]);
    expect([outcomes.at(-1), sent]).toEqual([['exit', 0], 2]);
  });

  test('that tripped the filter is not inherited by the next message', async () => {
    const fail = (hasFile) => hasFile && new ModelError('refused', 'Filtered.');
    const { outcomes, sent } = await countSent(fail, [[picture('a.png')], []]);
    expect([outcomes.map(([reason]) => reason), sent]).toEqual([['refused', 'exit'], 1]);
  });
});

test('a run with `history` is sent those messages, and none that nobody wrote', async () => {
  const model = scriptedModel([{ answer: 'Ada.' }], { protocol: 'tools' });
  const history = [
    { role: 'user', text: 'I am Ada.' },
    { role: 'assistant', text: 'Hello.' },
  ];
  await createRuntime({ model }).run(desk, 'Who am I?', { history }).result;
  const sent = model.requests[0].messages.slice(1).map(({ content }) => content.replace(/<\|.*?\|>/g, '').trim());
  expect(sent).toEqual(['I am Ada.', 'Hello.', 'Who am I?']);
});
