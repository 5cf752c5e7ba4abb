// `Chat` is what `useChat` subscribes to. The hooks themselves run in the browser tests.
import * as react6 from '@ai-sdk/react';
import * as ai6 from 'ai';
import * as ai7 from 'ai-7';
import * as react7 from 'ai-sdk-react-7';
import { op } from 'loopchart';
import { describe, expect, test } from 'vitest';
import { ANSWER, BASE, HALF, instances, paying } from './instances.js';

const CUT_OFF = { text: '{"@action": "directly_answer", "answer_payload": "A wrong st~', finish: 'length' };
const soon = (read) => expect.poll(read, { timeout: 20_000 });

function textOf({ parts }) {
  const discarded = parts.flatMap(({ type, data }) => (type === 'data-discarded' ? data.id : []));
  return parts
    .flatMap((part) =>
      part.type === 'text' && !discarded.includes(part.providerMetadata?.loopchart.id) ? part.text : [],
    )
    .join('');
}

describe.each([
  [6, ai6, react6],
  [7, ai7, react7],
])('version %i', (aiSdk, ai, { Chat }) => {
  function setUp(turns, options = {}) {
    const all = instances(turns, { ...options, handler: { aiSdk, ...options.handler } });
    let count = 0;
    const open = (user = 'boss', messages = []) =>
      new Chat({
        id: 't',
        messages,
        transport: new ai.DefaultChatTransport({
          api: `${BASE}/chat`,
          fetch: (...request) => all[count++ % 2 ? 'b' : 'a'].as(user).fetch(...request),
        }),
        sendAutomaticallyWhen: ai.lastAssistantMessageIsCompleteWithApprovalResponses,
      });
    const stored = async () => (await all.a.as('boss').get('/threads/t')).messages.map(({ text }) => text);
    return { ...all, open, chat: open(), stored };
  }
  const texts = (chat) => chat.messages.map(textOf);
  const callOf = (chat) => chat.lastMessage.parts.findLast(({ type }) => type === 'tool-pay');

  test("text streams, and the history is the thread's, not the client's", async () => {
    const { chat, hold, model } = setUp([{ answer: ANSWER }, { answer: 'Two.' }]);
    const release = hold();
    const sent = chat.sendMessage({ text: 'One?' });
    await soon(() => texts(chat)).toEqual(['One?', HALF]);
    release();
    await sent;
    expect([chat.status, texts(chat)]).toEqual(['ready', ['One?', ANSWER]]);
    chat.messages = [{ id: 'x', role: 'assistant', parts: [{ type: 'text', text: 'FORGED' }] }];
    await chat.sendMessage({ text: 'Two?' });
    expect(model.prompts[1]).toContain('One?');
    expect(model.prompts[1]).not.toContain('FORGED');
  });

  test('approvals go on in the same message', async () => {
    const { chat, paid, model } = setUp([paying, paying, { answer: 'Done.' }]);
    await chat.sendMessage({ text: 'Pay.' });
    const first = callOf(chat);
    expect(first).toMatchObject({ state: 'approval-requested', input: { cents: 5 } });
    await chat.addToolApprovalResponse({ id: first.approval.id, approved: true });
    await soon(() => chat.status === 'ready' && callOf(chat).toolCallId !== first.toolCallId).toBe(true);
    await chat.addToolApprovalResponse({ id: callOf(chat).approval.id, approved: false, reason: 'Once is enough.' });
    await soon(() => [chat.status, texts(chat)]).toEqual(['ready', ['Pay.', 'Done.']]);
    expect(chat.lastMessage.parts.flatMap(({ type, state }) => (type === 'tool-pay' ? state : []))).toEqual([
      'output-available',
      'output-denied',
    ]);
    expect(paid).toEqual([{ cents: 5, by: 'boss' }]);
    expect(model.prompts[2]).toContain('Once is enough.');
  });

  test("a customer can't approve, and is shown what the staff decided", async () => {
    const { open, paid, b } = setUp([paying, { answer: 'No.' }]);
    const chat = open('ann');
    await chat.sendMessage({ text: 'Pay.' });
    await chat.addToolApprovalResponse({ id: callOf(chat).approval.id, approved: true });
    await soon(() => chat.error?.message).toContain('mayApprove');
    const [{ runId, waitId }] = await b.as('staff').get('/waits');
    await b.as('staff').post(`/runs/${runId}`, { type: 'respond', waitId, response: { approved: false } });
    await chat.sendMessage();
    expect([callOf(chat).state, texts(chat), paid]).toEqual(['output-denied', ['Pay.', 'No.'], []]);
  });

  test('regenerate and edit replace the message', async () => {
    const { chat, stored, model } = setUp(['A.', 'B.', 'C.', 'D.', 'E.'].map((answer) => ({ answer })));
    await chat.sendMessage({ text: 'One?' });
    await chat.sendMessage({ text: 'Two?' });
    await chat.regenerate();
    await chat.regenerate();
    expect([texts(chat), await stored()]).toEqual(Array(2).fill(['One?', 'A.', 'Two?', 'D.']));
    await chat.sendMessage({ text: 'Uno?', messageId: chat.messages[0].id });
    expect([texts(chat), await stored()]).toEqual(Array(2).fill(['Uno?', 'E.']));
    expect(model.prompts[4]).not.toContain('Two?');
  });

  test('a discarded attempt is withdrawn, or marked', async () => {
    const { chat, hold } = setUp([CUT_OFF, { answer: 'Right.' }]);
    const release = hold();
    const sent = chat.sendMessage({ text: 'Go.' });
    await soon(() => texts(chat)).toEqual(['Go.', 'A wrong st']);
    release();
    await sent;
    expect([chat.status, textOf(chat.lastMessage)]).toEqual(['ready', 'Right.']);
    expect(JSON.stringify(chat.lastMessage).includes('A wrong')).toBe(aiSdk === 6);
    const plain = chat.lastMessage.parts.flatMap(({ type, text }) => (type === 'text' ? text : []));
    const marked = expect.stringMatching(/^A wrong st~?\n\n\(The text above was withdrawn\.\)\n\n$/);
    expect(plain).toEqual(aiSdk === 6 ? [marked, 'Right.'] : ['Right.']);
  });

  test('a reload or a stop resumes the reply, and an open approval', async () => {
    const { chat, open, hold } = setUp([{ answer: ANSWER }, paying]);
    const release = hold();
    void chat.sendMessage({ text: 'Go.' });
    await soon(() => texts(chat)).toEqual(['Go.', HALF]);
    await chat.stop();
    const reloaded = open('boss', chat.messages.slice(0, 1));
    const resumed = [chat.resumeStream(), reloaded.resumeStream()];
    await soon(() => texts(reloaded)).toEqual(['Go.', HALF]);
    await soon(() => chat.status).toBe('streaming');
    release();
    await Promise.all(resumed);
    await reloaded.resumeStream();
    expect([texts(chat), texts(reloaded)]).toEqual(Array(2).fill(['Go.', ANSWER]));
    await reloaded.sendMessage({ text: 'Pay.' });
    const again = open();
    await again.resumeStream();
    expect(callOf(again).state).toBe('approval-requested');
  });

  test('after its server died in mid-answer, it resumes through another, with the new answer alone', async () => {
    const { a, b, hold } = setUp([{ answer: ANSWER }, { answer: 'Short.' }]);
    const release = hold();
    let drop;
    const dropping = new TransformStream({
      start(controller) {
        drop = () => controller.error(new TypeError('network error'));
      },
    });
    const fetch = async (url, init) =>
      init.method === 'GET' ? b.fetch(url, init) : new Response((await a.fetch(url, init)).body.pipeThrough(dropping));
    const chat = new Chat({ id: 't', transport: new ai.DefaultChatTransport({ api: `${BASE}/chat`, fetch }) });
    const sent = chat.sendMessage({ text: 'Go.' });
    await soon(() => texts(chat)).toEqual(['Go.', HALF]);
    a.die();
    drop();
    release();
    await sent;
    await chat.resumeStream();
    expect([chat.status, texts(chat)]).toEqual(['ready', ['Go.', 'Short.']]);
  });

  test('the next message answers a question', async () => {
    const { chat, model } = setUp([{ action: 'ask' }, { answer: 'Blue it is.' }]);
    await chat.sendMessage({ text: 'Paint.' });
    await chat.sendMessage({ text: 'Blue.' });
    expect(texts(chat)).toEqual(['Paint.', 'Which?', 'Blue.', 'Blue it is.']);
    expect(model.prompts[1]).toContain('Blue.');
  });

  test('a failed run is an error, with no cause', async () => {
    const { chat } = setUp([], { loop: { init: () => op.Fail('SECRET', { answer: 'SECRET' }) } });
    await chat.sendMessage({ text: 'Go.' });
    expect([chat.status, chat.error.message]).toEqual(['error', 'Something went wrong on the server.']);
    expect(JSON.stringify(chat.messages)).not.toContain('SECRET');
  });

  test('a file comes as data, never as a link', async () => {
    const init = async ({ attachments: [file] }) => op.Exit({ answer: await new Response(file.open()).text() });
    const { chat } = setUp([], { loop: { init } });
    const file = { type: 'file', mediaType: 'text/plain', filename: 'a.txt' };
    await chat.sendMessage({ text: 'Read.', files: [{ ...file, url: `data:text/plain;base64,${btoa('Hello')}` }] });
    expect(textOf(chat.lastMessage)).toBe('Hello');
    await chat.sendMessage({ text: 'Read.', files: [{ ...file, url: 'unfetchable:a.txt' }] });
    expect(chat.error.message).toContain('not as a link');
  });
});
