import { HttpAgent } from '@ag-ui/client';
import { op } from 'loopchart';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ANSWER, BASE, HALF, instances, paying } from './instances.js';

const soon = (read) => expect.poll(read, { timeout: 20_000 });

function setUp(turns, options, user = 'boss') {
  const all = instances(turns, options);
  // The client warns of each event or field that it doesn't know.
  const warn = vi.spyOn(console, 'warn');
  onTestFinished(() => {
    expect(warn.mock.calls).toEqual([]);
    warn.mockRestore();
  });
  let count = 0;
  const agent = new HttpAgent({
    url: `${BASE}/ag-ui`,
    threadId: 't',
    fetch: (...request) => all[count++ % 2 ? 'b' : 'a'].as(user).fetch(...request),
  });
  const events = [];
  agent.subscribe({ onEvent: ({ event }) => void events.push(event) });
  return {
    ...all,
    agent,
    events,
    say(content) {
      agent.addMessage({ id: `m${agent.messages.length}`, role: 'user', content });
      return agent.runAgent();
    },
    resume: (payload, status = 'resolved') =>
      agent.runAgent({
        resume: events.at(-1).outcome.interrupts.map(({ id }) => ({ interruptId: id, status, payload })),
      }),
    texts: () => agent.messages.flatMap(({ role, content }) => (role !== 'tool' && content) || []),
  };
}

test('a conversation, with its exposed vars as the state', async () => {
  const turns = [{ action: 'note', params: { text: 'a' } }, { answer: ANSWER }, { answer: 'Two.' }];
  const { say, texts, agent, model, events } = setUp(turns, { handler: { expose: { vars: ['facts'] } } });
  await say('One?');
  expect(agent.state).toEqual({ facts: ['a'] });
  await say('Two?');
  expect(texts()).toEqual(['One?', ANSWER, 'Two?', 'Two.']);
  expect(model.prompts[2]).toContain('One?');
  expect(events.at(-1)).toMatchObject({ type: 'RUN_FINISHED', outcome: { type: 'success' } });
});

test('an approval and a question are interrupts', async () => {
  const { say, resume, events, agent, paid, texts } = setUp([paying, { action: 'ask' }, { answer: 'Done.' }]);
  await say('Pay.');
  expect(events.at(-1).outcome.interrupts).toMatchObject([{ reason: 'approval' }]);
  expect(agent.messages.at(-1).toolCalls).toMatchObject([{ function: { name: 'pay', arguments: '{"cents":5}' } }]);
  await resume({ approved: true });
  expect(events.at(-1).outcome.interrupts).toMatchObject([{ reason: 'question', message: 'Which?' }]);
  await resume({ text: 'Blue.' });
  expect([texts(), paid.length]).toEqual([['Pay.', 'Which?', 'Blue.', 'Done.'], 1]);
  expect(agent.messages.filter(({ role }) => role === 'tool')).toMatchObject([{ content: '{"approved":true}' }]);
});

test("a customer can't approve, and goes on once the staff have", async () => {
  const { say, resume, b, paid, texts } = setUp([paying, { answer: 'Done.' }], {}, 'ann');
  await say('Pay.');
  const quiet = vi.spyOn(console, 'error').mockImplementation(() => {});
  await expect(resume({ approved: true })).rejects.toThrow('403');
  quiet.mockRestore();
  const [{ runId, waitId }] = await b.as('staff').get('/waits');
  await b.as('staff').post(`/runs/${runId}`, { type: 'respond', waitId, response: { approved: true } });
  await resume(undefined, 'cancelled');
  expect([texts(), paid.length]).toEqual([['Pay.', 'Done.'], 1]);
});

test.each([
  ['boss', 'success'],
  ['ann', 'cancelled'],
])('a cancelled interrupt of %s runs nothing, and ends as %s', async (user, type) => {
  const { say, resume, events, paid } = setUp([paying, { answer: 'Not paid.' }], {}, user);
  await say('Pay.');
  await resume(undefined, 'cancelled');
  expect([events.at(-1).outcome, paid]).toEqual([{ type }, []]);
});

test('dropping the reply and running again regenerates it', async () => {
  const { say, agent, texts, a } = setUp([{ answer: 'A.' }, { answer: 'B.' }]);
  await say('One?');
  agent.setMessages(agent.messages.slice(0, 1));
  await agent.runAgent();
  expect(texts()).toEqual(['One?', 'B.']);
  expect((await a.as('boss').get('/threads/t')).messages.map(({ text }) => text)).toEqual(['One?', 'B.']);
});

test('a discarded attempt leaves the messages', async () => {
  const cutOff = { text: '{"@action": "directly_answer", "answer_payload": "A wrong st~', finish: 'length' };
  const { say, texts, hold } = setUp([cutOff, { answer: 'Right.' }]);
  const release = hold();
  const said = say('Go.');
  await soon(texts).toEqual(['Go.', 'A wrong st']);
  release();
  await said;
  expect(texts()).toEqual(['Go.', 'Right.']);
});

test.each(['while it runs', 'after its end'])('a client that comes back %s gets the reply once', async (when) => {
  const { say, agent, texts, hold, model, store } = setUp([{ answer: ANSWER }]);
  const release = hold();
  const first = say('Go.');
  await soon(texts).toEqual(['Go.', HALF]);
  await agent.detachActiveRun();
  await first;
  if (when === 'after its end') {
    release();
    await soon(() => store.list({ status: 'completed' })).toHaveLength(1);
  }
  await agent.runAgent({}, { onTextMessageContentEvent: () => void release() });
  expect([texts(), model.prompts.length]).toEqual([['Go.', ANSWER], 1]);
});

test('a failed run is RUN_ERROR, with no cause', async () => {
  const { say, events } = setUp([], { loop: { init: () => op.Fail('SECRET', { answer: 'SECRET' }) } });
  await say('Go.');
  expect(events.at(-1)).toMatchObject({ type: 'RUN_ERROR', message: 'Something went wrong on the server.' });
  expect(JSON.stringify(events)).not.toContain('SECRET');
});
