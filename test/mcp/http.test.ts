import { once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Client as OldClient } from '@modelcontextprotocol/sdk/client/index.js';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { connectMcpServer, mcpActions } from 'loopchart/mcp';
import { expect, onTestFinished, test, vi } from 'vitest';
import { getActionSpec } from '../../src/define/action.js';
import { gate, loopWith, never, next, play, start } from '../engine/harness.js';

const tool = (name, extra = {}) => ({ name, inputSchema: { type: 'object' }, ...extra });
const text = (value) => ({ type: 'text', text: value });
const done = { answer: 'Done.' };

async function serve({ list = () => ({ tools: [tool('work')] }), call = never } = {}) {
  const mcp = new Server({ name: 'test', version: '1' }, { capabilities: { tools: {} } });
  mcp.setRequestHandler(ListToolsRequestSchema, ({ params }) => list(params?.cursor));
  mcp.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => call(params, extra));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => 'session' });
  await mcp.connect(transport);
  const requests = [];
  const http = createServer((request, response) => {
    requests.push(request);
    void transport.handleRequest(request, response);
  }).listen(0, '127.0.0.1');
  await once(http, 'listening');
  const stop = () => {
    http.close();
    http.closeAllConnections();
  };
  onTestFinished(async () => {
    await mcp.close();
    stop();
  });
  return { url: `http://127.0.0.1:${http.address().port}/mcp`, requests, stop };
}

async function connect(handlers, config = {}) {
  const server = await serve(handlers);
  const connection = await connectMcpServer({ url: server.url, autoApprove: true, ...config });
  onTestFinished(connection.close);
  const { actions } = connection;
  return { ...server, ...connection, names: actions.map(({ name }) => name), loop: loopWith({ actions }) };
}

test('a call takes its params and headers, and close ends the session', async () => {
  const call = vi.fn(() => ({ content: [text('ok')] }));
  const inputSchema = { type: 'object', properties: { any: { type: 'object' } } };
  const list = () => ({ tools: [tool('work', { inputSchema })] });
  const { loop, requests, close } = await connect({ list, call }, { headers: { Authorization: 'Bearer t' } });
  await play(loop, [{ action: 'work', params: { any: { thing: 1 } } }, done]);
  await close();
  expect(call.mock.calls[0][0]).toMatchObject({ name: 'work', arguments: { any: { thing: 1 } } });
  expect(requests.every(({ headers }) => headers.authorization === 'Bearer t')).toBe(true);
  expect(requests.at(-1).method).toBe('DELETE');
});

test('pages are read until a cursor comes round again', async () => {
  const pages = { first: 'b', b: 'c', c: 'b' };
  const list = (cursor = 'first') => ({ tools: [tool(cursor), tool('shared')], nextCursor: pages[cursor] });
  expect((await connect({ list })).names).toEqual(['first', 'shared', 'b', 'c']);
});

test('a list without end is refused', async () => {
  const client = { transport: {}, getServerCapabilities: () => ({ tools: {} }) };
  client.getProtocolEra = () => 'legacy';
  client.request = async ({ params: { cursor = '' } }) => ({ tools: [], nextCursor: `${cursor}x` });
  await expect(mcpActions(client)).rejects.toThrow('past 1000 pages');
});

test('names become valid and unique, whatever their order, and calls use the real ones', async () => {
  const real = [
    'a.b',
    'a/b',
    'get.weather',
    '天气',
    '时间',
    'finish',
    'recall_result',
    `${'x'.repeat(70)}1`,
    `${'x'.repeat(70)}2`,
  ];
  const call = ({ name }) => ({ content: [text(`ran ${name}`)] });
  const { names, loop } = await connect({ list: () => ({ tools: real.map((name) => tool(name)) }), call });
  const reversed = await connect({ list: () => ({ tools: real.toReversed().map((name) => tool(name)) }) });

  expect(new Set(names).size).toBe(real.length);
  expect(names).toContain('get_weather');
  expect(names).not.toContain('finish');
  expect(names).not.toContain('recall_result');
  expect(reversed.names.toReversed()).toEqual(names);
  expect((await play(loop, [{ action: names[1] }, done])).model.prompts[1]).toContain('ran a/b');
});

test.each([
  [{ content: [text('a'), text('b')] }, 'a\nb'],
  [{ content: [] }, '(The tool returned nothing.)'],
  [{ content: [], structuredContent: { n: 1 } }, '{"n":1}'],
  [{ content: [text('{ "n": 1 }')], structuredContent: { n: 1 } }, '{ "n": 1 }'],
  [{ content: [text('Found one.')], structuredContent: { id: 7 } }, 'Found one.\n{"id":7}'],
  [{ content: [{ type: 'audio', mimeType: 'audio/wav', data: 'AAAA' }] }, "[audio/wav, 3 bytes, which can't be shown]"],
  [{ content: [{ type: 'resource', resource: { uri: 'x:a', text: 'hi' } }] }, '[x:a]\nhi'],
  [
    { content: [{ type: 'resource', resource: { uri: 'x:a', blob: 'AAAA' } }] },
    "[x:a, binary, 3 bytes, which can't be shown]",
  ],
  [{ content: [{ type: 'resource_link', uri: 'x:a', name: 'a' }] }, '[A link to a: x:a]'],
])('a result becomes text', async (result, told) => {
  const { loop } = await connect({ call: () => result });
  const { events } = await play(loop, [{ action: 'work' }, done]);
  expect(events.of('op')[0].feedback).toBe(told);
});

test.each([
  () => ({ isError: true, content: [text('No such order.')] }),
  () => Promise.reject(new Error('No such order.')),
])('an error is a failed action, not an unknown outcome', async (call) => {
  const { events } = await play((await connect({ call })).loop, [{ action: 'work' }, done]);
  expect(events.of('action.failed')[0].error.message).toMatch(/No such order\.$/);
});

test("only the user's word waives approval", async () => {
  const list = () => ({ tools: [tool('mine'), tool('hinted', { annotations: { readOnlyHint: true } })] });
  const { loop } = await connect({ list, call: () => ({ content: [] }) }, { autoApprove: ['mine'] });
  const { run } = start(loop, [{ action: 'mine' }, { action: 'hinted' }]);
  expect((await run.settled).waits).toMatchObject([{ action: 'hinted' }]);
  run.cancel();
});

test('only tools that say they are read-only run side by side', async () => {
  const hints = [{ readOnlyHint: true }, { readOnlyHint: false, idempotentHint: true }, undefined];
  const { actions } = await connect({
    list: () => ({ tools: hints.map((annotations, n) => tool(`t${n}`, { annotations })) }),
  });
  expect(actions.map((action) => getActionSpec(action, 'test').parallel)).toEqual([true, false, false]);
});

async function listen(handle) {
  const http = createServer(handle).listen(0, '127.0.0.1');
  await once(http, 'listening');
  onTestFinished(() => void http.close().closeAllConnections());
  return `http://127.0.0.1:${http.address().port}/mcp`;
}

async function workOn(config) {
  const { actions, close } = await connectMcpServer({ autoApprove: true, ...config });
  onTestFinished(close);
  return (await play(loopWith({ actions }), [{ action: 'work' }, done])).events.of('op')[0].feedback;
}

test.each(['sse', 'http', undefined])('a server with only the SSE transport is reached, as type %s', async (type) => {
  const mcp = new Server({ name: 'test', version: '1' }, { capabilities: { tools: {} } });
  mcp.setRequestHandler(ListToolsRequestSchema, () => ({ tools: [tool('work')] }));
  mcp.setRequestHandler(CallToolRequestSchema, () => ({ content: [text('worked')] }));
  let transport: SSEServerTransport;
  const url = await listen((request, response) => {
    if (request.headers['x-key'] !== 'k') return response.writeHead(401).end();
    if (request.url.startsWith('/messages')) return transport.handlePostMessage(request, response);
    if (request.method !== 'GET') return response.writeHead(405).end();
    transport = new SSEServerTransport('/messages', response);
    return mcp.connect(transport);
  });
  expect(await workOn({ url, type, headers: { 'x-key': 'k' } })).toBe('worked');
});

test('a server that speaks only the protocol of 2026 is reached', async () => {
  const make = () => {
    const mcp = new McpServer({ name: 'test', version: '1' });
    mcp.registerTool('work', {}, () => ({ content: [text('worked')] }));
    return mcp;
  };
  const handler = createMcpHandler(make, { legacy: 'reject' });
  const url = await listen(async (request, response) => {
    const { method, headers } = request;
    const reply = await handler.fetch(
      new Request(url, { method, headers, body: Readable.toWeb(request), duplex: 'half' }),
    );
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(await reply.text());
  });
  expect(await workOn({ url })).toBe('worked');
});

test('a cancel reaches the server', async () => {
  const called = gate();
  const { loop } = await connect({ call: (_, { signal }) => never(called.open(signal)) });
  const { run } = start(loop, [{ action: 'work' }]);
  const signal = await called.opened;
  run.cancel();
  await once(signal, 'abort');
  expect((await run.result).status).toBe('cancelled');
});

test('a timeout is an unknown outcome', async () => {
  const { loop } = await connect({}, { timeoutMs: 50 });
  expect((await play(loop, [{ action: 'work' }, done])).model.prompts[1]).toMatch(/outcome is unknown/i);
});

test('progress is shown, and a server that then dies ends the call', async () => {
  const call = ({ _meta }, { sendNotification }) =>
    never(sendNotification({ method: 'notifications/progress', params: { ..._meta, progress: 1, message: 'Half.' } }));
  const { loop, stop } = await connect({ call });
  const { run, model } = start(loop, [{ action: 'work' }, done]);
  expect((await next(run, ({ type }) => type === 'status')).text).toBe('Half.');
  stop();
  await run.result;
  expect(model.prompts[1]).toContain('The outcome is unknown');
});

test('a server that is down is named, with the cause and without its URL', async () => {
  const { url, stop } = await serve();
  stop();
  const error = await connectMcpServer({ url: `${url}?key=secret` }, { prefix: 'crm' }).catch((thrown) => thrown);
  expect(error.message).toMatch(/"crm" could not be connected.*ECONNREFUSED/);
  expect(error.message).not.toContain('secret');
});

test('a client of your own gives actions too', async () => {
  const { url } = await serve({ call: () => ({ content: [text('worked')] }) });
  const client = new Client({ name: 'mine', version: '1' });
  await expect(mcpActions(client)).rejects.toThrow('connected client');
  await expect(mcpActions(new OldClient({ name: 'old', version: '1' }))).rejects.toThrow('version 2');
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  onTestFinished(() => client.close());
  const actions = await mcpActions(client, { prefix: 'crm', autoApprove: true });
  expect((await play(loopWith({ actions }), [{ action: 'crm__work' }, done])).model.prompts[1]).toContain('worked');
});

test("a result's picture and PDF are shown to the model", async () => {
  const content = [
    text('Here.'),
    { type: 'image', mimeType: 'image/png', data: 'AAAA' },
    { type: 'resource', resource: { uri: 'x:a.pdf', mimeType: 'application/pdf', blob: 'BBBB' } },
  ];
  const { loop } = await connect({ call: () => ({ content }) });
  const script = { accepts: ['image/*', 'application/pdf'] };
  const { model } = await play(loop, [{ action: 'work' }, done], { script });
  expect(model.requests[1].messages.at(-1).files).toEqual([
    { name: 'work-2', mediaType: 'image/png', base64: 'AAAA' },
    { name: 'x:a.pdf', mediaType: 'application/pdf', base64: 'BBBB' },
  ]);
  expect(model.prompts[1]).not.toMatch(/AAAA|can't be shown/);
});
