// Web search that the provider runs, with each provider's real package and a loopback server.
import { anthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI, google } from '@ai-sdk/google';
import { openai } from '@ai-sdk/openai';
import { tool } from 'ai';
import { createRuntime, memoryStore, op, replay } from 'loopchart';
import { aiSdkModel } from 'loopchart/ai-sdk';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { action, loopWith } from '../engine/harness.js';
import { chunksOf, listen, serve, sse, wires } from './wires.js';

const pageOf = (name) => ({ title: `About ${name}`, url: `https://pages.test/${name}` });
const noting = [{ id: 'c1', name: 'note', args: {} }];
const loop = loopWith({ actions: [action('note', () => op.Continue({ feedback: 'Noted.' }))] });
const eventsOf = (provider, reply) => chunksOf(provider, reply).map((chunk) => JSON.parse(chunk.split('data: ')[1]));

const claudeCall = (name) => ({ type: 'server_tool_use', id: `srvtoolu_${name}`, name: 'web_search', input: {} });
const claudeResult = (name) => ({
  type: 'web_search_tool_result',
  tool_use_id: `srvtoolu_${name}`,
  content: [{ type: 'web_search_result', ...pageOf(name), encrypted_content: `sealed_${name}`, page_age: null }],
});
function claudeReply(blocks, reply, stopReason?) {
  const [start, ...rest] = eventsOf('anthropic', reply);
  const work = blocks.flatMap((content_block, at) => [
    { type: 'content_block_start', index: at + 10, content_block },
    { type: 'content_block_stop', index: at + 10 },
  ]);
  if (stopReason) rest.at(-2).delta.stop_reason = stopReason;
  return { chunks: [start, ...work, ...rest].map(sse) };
}
const claudeWork = ({ body }) =>
  body.messages
    .flatMap(({ content }) => content)
    .flatMap(({ type, id, tool_use_id: answered }) =>
      type === 'server_tool_use' ? `call ${id}` : type === 'web_search_tool_result' ? `result ${answered}` : [],
    );

/** `searching` gives a reply that searches for `name` first. */
const searches = {
  anthropic: {
    search: anthropic.tools.webSearch_20250305({ maxUses: 3 }),
    listed: { type: 'web_search_20250305', name: 'web_search', max_uses: 3 },
    searching: (name, reply) => claudeReply([claudeCall(name), claudeResult(name)], reply),
  },
  openai: {
    search: openai.tools.webSearch(),
    listed: { type: 'web_search' },
    searching(name, reply) {
      const [start, ...rest] = eventsOf('openai', reply);
      const item = { type: 'web_search_call', id: `ws_${name}`, status: 'completed', action: { type: 'search' } };
      const annotation = { type: 'url_citation', start_index: 0, end_index: 1, ...pageOf(name) };
      const work = [
        { type: 'response.output_item.added', output_index: 9, item },
        { type: 'response.output_item.done', output_index: 9, item },
        { type: 'response.output_text.annotation.added', annotation },
      ];
      return { chunks: [start, ...work, ...rest].map(sse) };
    },
  },
  google: {
    search: google.tools.googleSearch({}),
    listed: { googleSearch: {} },
    searching(name, reply) {
      const events = eventsOf('google', reply);
      const { title, url: uri } = pageOf(name);
      events.at(-1).candidates[0].groundingMetadata = { groundingChunks: [{ web: { title, uri } }] };
      return { chunks: events.map(sse) };
    },
  },
};

/** Each message is sent by a new runtime, so all that it knows comes from the store. */
function chatWith(model, store = memoryStore()) {
  const say = (text, own = model) => createRuntime({ model: own, store }).run(loop, text, { thread: 't' }).result;
  return { say, store, read: () => createRuntime({ model, store }).threads.read('t') };
}

describe.each(Object.keys(searches))('%s', (provider) => {
  const { search, listed, searching } = searches[provider];

  test('searches in two turns and in a second message, and the sources are parts of each', async () => {
    const { model, requests } = await serve(
      provider,
      [
        searching('oslo', { calls: noting }),
        searching('rome', { text: 'Rome is warmer.' }),
        searching('bern', { text: 'Bern is cold.' }),
      ],
      { tools: { search } },
    );
    const { say, read, store } = chatWith(model);
    const first = await say('Oslo or Rome?');
    expect(first).toMatchObject({ answer: 'Rome is warmer.', sources: [pageOf('oslo'), pageOf('rome')] });
    expect(await say('And Bern?')).toMatchObject({ answer: 'Bern is cold.', sources: [pageOf('bern')] });
    expect(requests).toHaveLength(3);
    for (const { body } of requests) {
      expect(body.tools).toContainEqual(expect.objectContaining(listed));
      expect(JSON.stringify(body.tools)).toContain('"note"');
    }
    const { messages } = await read();
    const sourcesOf = ({ parts }) => parts.filter(({ type }) => type === 'source');
    expect([messages[1], messages[3]].map(sourcesOf)).toMatchObject([
      [pageOf('oslo'), pageOf('rome')],
      [pageOf('bern')],
    ]);
    expect(messages[1].actions.map(({ name }) => name)).not.toContain('search');
    expect((await replay(loop, store.read(first.runId))).difference).toBeUndefined();
  });

  test("its searches don't reach another provider's model that takes over the thread", async () => {
    const first = await serve(provider, [searching('oslo', { text: 'Cold.' })], { tools: { search } });
    const second = await serve(provider === 'anthropic' ? 'openai' : 'anthropic', [{ text: 'Yes.' }]);
    const { say } = chatWith(first.model);
    await say('Oslo?');
    expect((await say('Sure?', second.model)).answer).toBe('Yes.');
    expect(JSON.stringify(second.requests[0].body)).toContain('Cold.');
    expect(JSON.stringify(second.requests[0].body)).not.toMatch(/_oslo|web_search/);
  });

  test('a forge call may not search', async () => {
    const { model, requests } = await serve(provider, [], { tools: { search } });
    const init = (ctx) => ctx.forge({ name: 'pick', prompt: 'Pick.', output: z.object({ n: z.number() }) });
    await createRuntime({ model }).run(loopWith({ init }), 'Go.').result;
    expect(JSON.stringify(requests[0].body)).toContain('Pick.');
    expect(JSON.stringify(requests[0].body)).not.toMatch(/web_search|googleSearch/);
  });
});

describe('Claude', () => {
  const { search, searching } = searches.anthropic;
  const serveClaude = (script) => serve('anthropic', script, { tools: { search } });
  const paired = (name) => [`call srvtoolu_${name}`, `result srvtoolu_${name}`];

  test('is sent back what it found, in the next turn and the next message', async () => {
    const script = [searching('oslo', { calls: noting }), searching('rome', { text: 'Rome.' }), { text: 'Yes.' }];
    const { model, requests } = await serveClaude(script);
    const { say } = chatWith(model);
    for (const text of ['Oslo or Rome?', 'Sure?']) await say(text);
    expect(requests.map(claudeWork)).toEqual([[], paired('oslo'), [...paired('oslo'), ...paired('rome')]]);
    expect(JSON.stringify(requests[2].body)).toMatch(/sealed_oslo.*sealed_rome/);
  });

  test('keeps the sources from before a pause', async () => {
    const paused = claudeReply([claudeCall('oslo'), claudeResult('oslo')], {}, 'pause_turn');
    const { model } = await serveClaude([paused, searching('rome', { text: 'Rome.' })]);
    expect((await chatWith(model).say('Which?')).sources).toEqual([pageOf('oslo'), pageOf('rome')]);
  });

  test('may put a search off until an action has run', async () => {
    const { model, requests } = await serveClaude([
      claudeReply([claudeCall('oslo')], { calls: noting }),
      claudeReply([claudeResult('oslo')], { text: 'Cold.' }),
      { text: 'Yes.' },
    ]);
    const { say } = chatWith(model);
    expect((await say('Oslo?')).sources).toEqual([pageOf('oslo')]);
    await say('Sure?');
    expect(requests.map(claudeWork)).toEqual([[], ['call srvtoolu_oslo'], paired('oslo')]);
  });

  test('is not sent a search that was put off and never ran', async () => {
    const refusal = { status: 400, body: wires.anthropic.error('No.') };
    const script = [claudeReply([claudeCall('oslo')], { calls: noting }), refusal, { text: 'Hello.' }];
    const { model, requests } = await serveClaude(script);
    const { say } = chatWith(model);
    expect([(await say('Oslo?')).status, (await say('Hello?')).status]).toEqual(['failed', 'completed']);
    expect(claudeWork(requests[2])).toEqual([]);
  });

  test('goes on with a thread after the tool has been taken away', async () => {
    const { model, requests, baseURL } = await serveClaude([searching('oslo', { text: 'Cold.' }), { text: 'Yes.' }]);
    const { say } = chatWith(model);
    await say('Oslo?');
    expect((await say('Sure?', aiSdkModel(wires.anthropic.connect(baseURL)))).answer).toBe('Yes.');
    expect(claudeWork(requests[1])).toEqual([]);
  });

  test("refuses an action that has the search's name", async () => {
    const { model, requests } = await serveClaude([]);
    const twin = loopWith({ actions: [action('web_search', () => op.Continue())] });
    const { error } = await createRuntime({ model }).run(twin, 'Go.').result;
    expect([error.message, requests]).toEqual([expect.stringContaining('Rename the action'), []]);
  });
});

test('Gemini 2 searches under the protocol "text", and refuses another', async () => {
  const { search: tools, searching } = searches.google;
  const text = '{"@action": "directly_answer", "answer_payload": "Cold."}';
  const { baseURL, requests } = await listen('google', [searching('oslo', { text })]);
  const gemini = createGoogleGenerativeAI({ baseURL, apiKey: 'key' })('gemini-2.5-flash');
  const result = await chatWith(aiSdkModel(gemini, { tools: { search: tools } })).say('Oslo?');
  expect(result).toMatchObject({ answer: 'Cold.', sources: [pageOf('oslo')] });
  expect(requests[0].body.tools).toEqual([{ googleSearch: {} }]);
  expect(() => aiSdkModel(gemini, { tools: { search: tools }, protocol: 'tools' })).toThrow('only under the protocol');
});

test.each([
  [[anthropic.tools.webSearch_20250305()], 'tools by name'],
  [{ search: openai.tools.webSearch }, 'Pass what it returns'],
  [{ own: tool({ inputSchema: z.object({}) }) }, 'aiSdkTools({ own })'],
  [{ bash: anthropic.tools.bash_20250124({ execute: async () => '' }) }, "doesn't run the tool"],
])("what the provider can't run is refused: %#", (tools, message) => {
  expect(() => aiSdkModel(anthropic('claude-sonnet-4-5'), { tools })).toThrow(message);
});
