// What `useChat` draws live, and that it draws the same after a reload.
import * as react6 from '@ai-sdk/react';
import * as ai6 from 'ai';
import * as ai7 from 'ai-7';
import * as react7 from 'ai-sdk-react-7';
import { defineGuard } from 'loopchart';
import { describe, expect, test } from 'vitest';
import { ANSWER, BASE, HALF } from './instances.js';
import { asking, cutOff, locating, looking, mailing, openShop, soon } from './use-chat-shop.js';

function lineOf({ type, text, title, state, input, output, errorText }) {
  if (!type.startsWith('tool-')) return `${type}: ${text ?? title}`;
  return [type, state, JSON.stringify(input), JSON.stringify(output ?? errorText)].join(' ').trim();
}
const linesOf = ({ parts }) => parts.filter(({ type }) => type !== 'step-start').map(lineOf);
const cardOf = (message) => message.parts.findLast(({ toolCallId }) => toolCallId);
const fileOf = (filename, mediaType, content) => ({
  ...{ type: 'file', filename, mediaType },
  url: `data:${mediaType};base64,${Buffer.from(content).toString('base64')}`,
});

describe.each([
  [6, ai6, react6],
  [7, ai7, react7],
])('version %i', (aiSdk, ai, { Chat }) => {
  /** The client makes up its own messages' ids, and version 6 can't be sent a decision. */
  const comparable = (messages) =>
    JSON.parse(JSON.stringify(messages)).map(({ id, ...message }) => ({
      ...message,
      id: message.role === 'user' ? undefined : id,
      parts: message.parts.map((part) => (aiSdk === 6 ? { ...part, approval: part.approval?.id } : part)),
    }));

  function setUp(turns, { handler, transport, user = 'boss', ...more } = {}) {
    const shop = openShop(turns, { aiSdk, ...handler }, more);
    const called = [];
    const fetch = (...request) => shop.as(user).fetch(...request);
    const open = (messages) =>
      new Chat({
        id: 't',
        messages,
        transport: new ai.DefaultChatTransport({ api: `${BASE}/chat`, fetch, ...transport }),
        onToolCall: ({ toolCall }) => void called.push(toolCall.toolName),
        sendAutomaticallyWhen: (chat) =>
          ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
          ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
      });
    /** Restarts the servers, and checks that a new page shows what `live` does, both before and after it resumes. */
    async function reload(live) {
      shop.restart();
      const messages = await shop.as(user).get('/chat/t');
      await ai.validateUIMessages({ messages });
      expect(comparable(messages)).toEqual(comparable(live.messages));
      const chat = open(messages);
      await chat.resumeStream();
      expect([chat.error, comparable(chat.messages)]).toEqual([undefined, comparable(live.messages)]);
      return chat;
    }
    return { ...shop, called, open, reload, chat: open([]) };
  }
  const ended = (chat) =>
    soon(() => [chat.error, chat.status, chat.lastMessage.metadata?.status]).toEqual([undefined, 'ready', 'completed']);
  function approve(chat, input) {
    const card = cardOf(chat.lastMessage);
    const parts = chat.lastMessage.parts.map((part) => (part === card && input ? { ...part, input } : part));
    chat.messages = chat.messages.with(-1, { ...chat.lastMessage, parts });
    return chat.addToolApprovalResponse({ id: card.approval.id, approved: true });
  }

  test('a new chat has no messages', async () => {
    expect(await setUp([]).as('boss').get('/chat/t')).toEqual([]);
  });

  test('cards, reasoning and sources, and nothing that is not exposed', async () => {
    const { chat, reload, called } = setUp([looking, { action: 'hidden' }, { action: 'broken' }, { answer: '$12.' }]);
    await chat.sendMessage({ text: 'How much?' });
    expect(linesOf(chat.lastMessage)).toEqual([
      'reasoning: The order first.',
      'tool-look output-available {"order":7} {"order":7,"total":12}',
      'source-url: Terms',
      'source-document: Handbook',
      'tool-broken output-error {} "Something went wrong on the server."',
      'text: $12.',
    ]);
    await reload(chat);
    expect(called).toEqual([]);
  });

  describe.each([
    ['in one page', false],
    ['with a reload at each moment', true],
  ])('%s', (_, reloads) => {
    test('a tool in the page, an edited approval and a question', async () => {
      const shop = setUp([looking, locating, mailing, asking('More?'), { answer: 'Bye.' }]);
      let { chat } = shop;
      const check = async () => {
        const reloaded = await shop.reload(chat);
        if (reloads) chat = reloaded;
      };
      await chat.sendMessage({ text: 'Go.' });
      expect(shop.called).toEqual(['locate']);
      await check();
      await chat.addToolOutput({
        tool: 'locate',
        toolCallId: cardOf(chat.lastMessage).toolCallId,
        output: { city: 'Oslo' },
      });
      await soon(() => [chat.status, cardOf(chat.lastMessage).state]).toEqual(['ready', 'approval-requested']);
      expect(cardOf(chat.lastMessage).callProviderMetadata.loopchart.editable).toBe(true);
      await check();
      await approve(chat, { to: 'bo@example.com' });
      await soon(() => [chat.status, linesOf(chat.lastMessage).at(-1)]).toEqual(['ready', 'text: More?']);
      expect(linesOf(chat.lastMessage).slice(-3, -1)).toEqual([
        'tool-locate output-available {} {"city":"Oslo"}',
        'tool-mail output-available {"to":"bo@example.com"} {"sentTo":"bo@example.com"}',
      ]);
      await check();
      await chat.sendMessage({ text: 'No.' });
      expect(chat.messages.slice(2).map(linesOf)).toEqual([['text: No.'], ['text: Bye.']]);
      await check();
      // The page is asked once more by the reload at which the tool was still open, and by no later one.
      expect([shop.ran, shop.called]).toEqual([['bo@example.com'], ['locate', 'locate']]);
      expect(shop.model.prompts[2]).toContain('Oslo');
    });
  });

  test("a tool in the page isn't called before its approval, and may fail", async () => {
    const { chat, called, reload, model } = setUp([{ action: 'track' }, { answer: 'Pity.' }]);
    await chat.sendMessage({ text: 'Go.' });
    expect(called).toEqual([]);
    await approve(chat);
    await soon(() => [chat.status, called]).toEqual(['ready', ['track']]);
    const { toolCallId } = cardOf(chat.lastMessage);
    await chat.addToolOutput({ tool: 'track', toolCallId, state: 'output-error', errorText: 'No signal.' });
    await ended(chat);
    expect([cardOf(chat.lastMessage).state, model.prompts[1]]).toEqual([
      'output-error',
      expect.stringContaining('No signal.'),
    ]);
    await reload(chat);
  });

  test.each([
    ['without "editable"', 'fixed_mail', 'bo@example.com'],
    ["that don't fit the schema", 'mail', 'nobody'],
  ])('changed params %s are refused, and the chat goes on', async (_, action, to) => {
    const { chat, ran, as } = setUp([{ ...mailing, action }, { answer: 'Still here.' }]);
    await chat.sendMessage({ text: 'Go.' });
    await approve(chat, { to });
    await soon(() => chat.status).toBe('error');
    await chat.sendMessage({ text: 'Hello?' });
    expect([linesOf(chat.lastMessage), ran, (await as('boss').get('/waits')).length]).toEqual([
      ['text: Still here.'],
      [],
      1,
    ]);
  });

  test("a customer's card shows the staff's edit, and their reason", async () => {
    const { chat, as, reload } = setUp([mailing, mailing, { answer: 'One sent.' }], { user: 'ann' });
    await chat.sendMessage({ text: 'Go.' });
    for (const response of [
      { approved: true, params: { to: 'bo@example.com' } },
      { approved: false, reason: 'Once.' },
    ]) {
      const [{ runId, waitId }] = await as('staff').get('/waits');
      await as('staff').post(`/runs/${runId}`, { type: 'respond', waitId, response });
      await chat.sendMessage();
    }
    expect(linesOf(chat.lastMessage)).toEqual([
      'tool-mail output-available {"to":"bo@example.com"} {"sentTo":"bo@example.com"}',
      'tool-mail output-denied {"to":"ann@example.com"}',
      'text: One sent.',
    ]);
    expect(cardOf(chat.lastMessage).callProviderMetadata.loopchart.reason).toBe('Once.');
    await reload(chat);
  });

  test.each([
    ['a bare send', undefined],
    ['the next message', { text: 'Did it go?' }],
  ])('an approval in an earlier message runs with %s', async (_, next) => {
    const { chat, ran, reload } = setUp([mailing, ...Array(3).fill({ answer: 'Fine.' })]);
    await chat.sendMessage({ text: 'Mail.' });
    await chat.sendMessage({ text: 'How long?' });
    await chat.addToolApprovalResponse({ id: cardOf(chat.messages[1]).approval.id, approved: true });
    await chat.sendMessage(next);
    await soon(() => ran).toEqual(['ann@example.com']);
    if (!next) await reload(chat);
  });

  test.each(['live', 'reloaded'])('an answer that a %s page sends again counts once', async (kind) => {
    const {
      chat: first,
      reload,
      model,
    } = setUp([asking('Order 7?'), asking('Close the account?'), { answer: 'Kept.' }]);
    await first.sendMessage({ text: 'Cancel.' });
    await first.sendMessage({ text: 'Yes.' });
    const chat = kind === 'live' ? first : await reload(first);
    await chat.regenerate();
    expect([linesOf(chat.lastMessage), model.prompts.length]).toEqual([['text: Close the account?'], 2]);
    await chat.sendMessage({ text: 'No.' });
    await chat.regenerate();
    expect([linesOf(chat.lastMessage), model.prompts.length]).toEqual([['text: Kept.'], 3]);
    await reload(chat);
    await chat.sendMessage({ text: 'Yes!', messageId: chat.messages.at(-2).id });
    expect(chat.error.message).toContain("can't be edited");
  });

  const checked = { guards: [defineGuard({ name: 'lenient', at: 'answer', check: () => undefined })] };
  test.each([
    ['native tool calls', { script: { protocol: 'tools' } }],
    ['a guard on answers', { loop: checked }],
    ['both', { script: { protocol: 'tools' }, loop: checked }],
  ])("remarks, and a child's approval and tool in the page, under %s", async (_, more) => {
    const delegating = { action: 'clerk', params: { input: 'Mail it.' } };
    const turns = [looking, delegating, mailing, locating, { answer: 'Mailed.' }, { answer: 'Done.' }];
    const { chat, reload, ran, called } = setUp(turns, more);
    await chat.sendMessage({ text: 'Go.' });
    await reload(chat);
    await approve(chat, { to: 'bo@example.com' });
    await soon(() => [chat.status, called]).toEqual(['ready', ['locate']]);
    const { toolCallId } = cardOf(chat.lastMessage);
    await chat.addToolOutput({ tool: 'locate', toolCallId, output: { city: 'Oslo' } });
    await ended(chat);
    if (more.loop) {
      // Such a loop gives a call's params when it ends, and the client takes no input for a card of an earlier step.
      const clerk = chat.lastMessage.parts.find(({ type }) => type === 'tool-clerk');
      expect([clerk.state, clerk.input]).toEqual(['output-available', undefined]);
      clerk.input = delegating.params;
    }
    await reload(chat);
    expect(ran).toEqual(['bo@example.com']);
  });

  test("a child's question is answered by the next message", async () => {
    const delegating = { action: 'clerk', params: { input: 'Ask.' } };
    const { chat, reload } = setUp([delegating, asking('Which?'), { answer: 'Blue.' }, { answer: 'Done.' }], {
      handler: { expose: {} },
    });
    await chat.sendMessage({ text: 'Go.' });
    await reload(chat);
    await chat.sendMessage({ text: 'Blue.' });
    expect(chat.messages.slice(1).map(linesOf)).toEqual([['text: Which?'], ['text: Blue.'], ['text: Done.']]);
    await reload(chat);
  });

  test('a page that was loaded just before its run ended catches up with a bare send', async () => {
    const { chat, hold, as, open } = setUp([looking, { answer: ANSWER }]);
    const release = hold();
    const sent = chat.sendMessage({ text: 'Go.' });
    await soon(() => linesOf(chat.lastMessage)).toContain(`text: ${HALF}`);
    const late = open(await as('boss').get('/chat/t'));
    release();
    await sent;
    expect(late.lastMessage.metadata.status).toBe('running');
    await late.sendMessage();
    expect(comparable(late.messages)).toEqual(comparable(chat.messages));
  });

  test('a Stop keeps what was read, and settles an open card', async () => {
    const { chat, hold, as, reload } = setUp([{ answer: ANSWER }, mailing]);
    const cancel = () => as('boss').post(`/runs/${chat.lastMessage.metadata.runId}`, { type: 'cancel' });
    hold();
    const sent = chat.sendMessage({ text: 'Go.' });
    await soon(() => linesOf(chat.lastMessage)).toEqual([`text: ${HALF}`]);
    await cancel();
    await sent;
    expect([linesOf(chat.lastMessage), chat.lastMessage.metadata.status]).toEqual([[`text: ${HALF}`], 'cancelled']);
    await chat.sendMessage({ text: 'Mail.' });
    await cancel();
    await chat.sendMessage();
    expect(cardOf(chat.lastMessage)).toMatchObject({ state: 'output-error', errorText: 'It did not run.' });
    expect((await as('boss').get('/chat/t')).map(linesOf)).toEqual(chat.messages.map(linesOf));
    chat.messages = chat.messages.map((message) => ({
      ...message,
      parts: message.parts.map(({ approval, ...part }) => part),
    }));
    await reload(chat);
  });

  test('a failure is still there after a reload', async () => {
    const { chat, reload } = setUp([looking, { action: 'give_up' }]);
    await chat.sendMessage({ text: 'Go.' });
    const { metadata } = (await reload(chat)).lastMessage;
    expect(metadata).toMatchObject({ status: 'failed', error: chat.error.message });
    expect(JSON.stringify(chat.messages)).not.toContain('SECRET');
  });

  test('a discarded attempt takes no card with it', async () => {
    const { chat, hold, reload } = setUp([looking, cutOff, { answer: '$12.' }]);
    const release = hold();
    const sent = chat.sendMessage({ text: 'Go.' });
    await soon(() => linesOf(chat.lastMessage)).toContain('text: It is $900');
    release();
    await sent;
    expect(cardOf(chat.lastMessage).state).toBe('output-available');
    if (aiSdk === 7) await reload(chat);
    else
      expect(linesOf(chat.lastMessage).filter((line) => line.includes('$900'))).toEqual([
        expect.stringContaining('withdrawn'),
      ]);
  });

  test('a loaded message can be regenerated again and again, and keeps its file', async () => {
    const { chat, as, open, model } = setUp(['A.', 'B.', 'C.'].map((answer) => ({ answer })));
    await chat.sendMessage({ text: 'Sum up.', files: [fileOf('a.csv', 'text/csv', 'A-991,12')] });
    const loaded = open(await as('boss').get('/chat/t'));
    await loaded.regenerate();
    await loaded.regenerate();
    expect([loaded.messages[0].parts[0].filename, linesOf(loaded.lastMessage)]).toEqual(['a.csv', ['text: C.']]);
    expect(model.prompts[2]).toContain('A-991');
  });

  test.each([
    ['a.csv', ''],
    ['a.CSV', 'application/vnd.ms-excel'],
    ['a.log', 'application/octet-stream'],
  ])('%s of the type "%s" reaches the model', async (name, type) => {
    const { chat, model } = setUp([{ answer: 'Read.' }]);
    await chat.sendMessage({ text: 'Sum up.', files: [fileOf(name, type, 'order,total\nA-991,12\n')] });
    expect(model.prompts[0]).toContain('A-991');
  });

  test('only the new message counts as an upload, and the whole body may be ten times that', async () => {
    const { chat } = setUp(Array(3).fill({ answer: 'Seen.' }), { handler: { maxUploadBytes: 4_096 } });
    const send = (bytes) =>
      chat.sendMessage({ text: 'See.', files: [fileOf('a.bin', 'application/zip', Buffer.alloc(bytes))] });
    for (const _ of [1, 2, 3]) await send(4_000);
    expect([chat.error, chat.messages.length]).toEqual([undefined, 6]);
    await send(4_100);
    expect(chat.error.message).toContain('up to 4 KiB');
    await send(20_000);
    expect(chat.error.message).toContain('up to 40 KiB');
  });

  test('a page may send only its last message, with a body that runOptions can refuse', async () => {
    const bodies = [];
    const runOptions = ({ body }) => (bodies.push(body) > 1 ? new Response('Enough for today.', { status: 429 }) : {});
    const prepareSendMessagesRequest = ({ id, messages, body }) => ({
      body: { ...body, id, message: messages.at(-1) },
    });
    const { chat, reload } = setUp([mailing, { answer: 'Sent.' }], {
      handler: { runOptions },
      transport: { prepareSendMessagesRequest },
    });
    await chat.sendMessage({ text: 'Mail.' }, { body: { order: 7 } });
    await approve(chat);
    await ended(chat);
    await reload(chat);
    await chat.sendMessage({ text: 'Again.' });
    expect([bodies, chat.error.message]).toEqual([[{ order: 7 }, {}], 'Enough for today.']);
  });
});
