// A hand-written server, since the SDK's would refuse to say most of this.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { connectMcpServer, mcpActions } from 'loopchart/mcp';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { gate, loopWith, play } from '../engine/harness.js';

const work = { name: 'work', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } };
const text = (value) => ({ type: 'text', text: value });
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });
const done = { answer: 'Done.' };

async function serve({ tools = [work], result = { content: [text('worked')] }, era = 2025, forgets = 404, ...more }) {
  const state = { session: undefined, greetings: [], calls: 0, refuses: {}, url: '' };
  const http = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    const modern = era === 2026 && { resultType: 'complete', ttlMs: 0, cacheScope: 'private' };
    const answer = (value, headers = {}) =>
      response
        .writeHead(200, { 'content-type': 'application/json', ...headers })
        .end(JSON.stringify({ jsonrpc: '2.0', id, result: { ...modern, ...value } }));
    const capabilities = { tools: {} };
    if (state.refuses[method]) return response.writeHead(state.refuses[method]).end('No.');
    if (modern && method === 'server/discover') return answer({ supportedVersions: ['2026-07-28'], capabilities });
    if (method === 'initialize') {
      state.session = `s${state.greetings.push(params)}`;
      const serverInfo = { name: 'test', version: '1' };
      return answer({ protocolVersion: '2025-06-18', capabilities, serverInfo }, { 'mcp-session-id': state.session });
    }
    const session = request.headers['mcp-session-id'];
    if (!modern && (!session || session !== state.session)) return response.writeHead(session ? forgets : 400).end();
    if (id === undefined) return response.writeHead(202).end();
    if (method === 'tools/list') return answer({ tools, nextCursor: null });
    if (method !== 'tools/call') return answer({});
    state.calls++;
    return more.onCall?.(response, state) ?? answer(result);
  }).listen(0, '127.0.0.1');
  await once(http, 'listening');
  onTestFinished(() => void http.close().closeAllConnections());
  return Object.assign(state, { url: `http://127.0.0.1:${http.address().port}/mcp` });
}

async function connect(options = {}) {
  const server = await serve(options);
  const onWarning = vi.fn();
  const { actions, close } = await connectMcpServer({ url: server.url, autoApprove: true }, { onWarning });
  onTestFinished(close);
  return { server, actions, onWarning };
}

/** What the model is told after these calls. */
async function told(actions, calls = [{ action: 'work' }]) {
  const { model } = await play(loopWith({ actions }), [calls, done], { script: { protocol: 'tools' } });
  return model.requests[1].messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
}

describe.each([2025, 2026])('under the protocol of %i', (era) => {
  const n = (schema) => object({ n: schema });
  const sound = object({ n: { $ref: '#/$defs/n' }, required: { type: 'boolean' } }, { $defs: { n: { minimum: 1 } } });

  test.each([
    [undefined, { type: 'object' }],
    [{ properties: null, required: null }, { type: 'object' }],
    [n({ type: 'int', description: null, minimum: '1', enum: [] }), n({ type: 'integer' })],
    [n({ type: 'any', pattern: '(?i)a++', $id: 'a' }), n({})],
    [n('Float'), n({ type: 'number' })],
    [n({ $ref: '#/$defs/Gone', description: 'N.' }), n({ description: 'N.' })],
    [n({ $ref: '#/properties/n' }), n({})],
    [n({ minimum: 0, exclusiveMinimum: true }), n({ minimum: 0, exclusiveMinimum: 0 })],
    [n({ required: true }), { ...n({}), required: ['n'] }],
    [object({ required: ['n'] }), { ...n({}), required: ['n'] }],
    [{ anyOf: [n({ type: 'int' })] }, { ...n({ type: 'integer' }), required: [] }],
    [sound, sound],
  ])('the schema %j is made sound, and its tool can be called', async (inputSchema, schema) => {
    const tool = { name: 'work', inputSchema, description: null, annotations: 'none', icons: 1, outputSchema: [] };
    const { actions, onWarning } = await connect({ era, tools: [tool] });
    expect(actions[0].schema).toEqual(schema);
    expect(await told(actions, [{ action: 'work', params: { n: 1 } }])).toEqual(['worked']);
    expect(onWarning).not.toHaveBeenCalled();
  });

  test.each([
    [null, 'it has no name'],
    [{ name: 'odd', inputSchema: 'a string' }, '"odd" is left out, since its inputSchema is not a schema'],
    [{ name: 'odd', inputSchema: { type: 'array' } }, 'does not describe an object'],
  ])('%j is left out with a warning, and its neighbour works', async (tool, why) => {
    const { actions, onWarning } = await connect({ era, tools: [tool, work] });
    expect([actions.length, await told(actions)]).toEqual([1, ['worked']]);
    expect(onWarning.mock.calls).toEqual([[expect.stringContaining(why)]]);
  });

  test.each([
    [{ content: [text('T-77')] }, 'T-77'],
    [{ content: [text('Made.')], structuredContent: { id: null } }, 'Made.\n{"id":null}'],
    [{ content: null, structuredContent: ['T-77'], isError: null }, '["T-77"]'],
    [{ content: 'T-77', structuredContent: null }, 'T-77'],
    [
      {
        content: [
          { ...text('T-77'), annotations: null },
          { type: 'json', id: 7 },
        ],
      },
      'T-77\n{"type":"json","id":7}',
    ],
    [{ content: [{ type: 'image', data: 'A'.repeat(9_000) }] }, expect.stringMatching(/^.{1,300}$/)],
  ])('the result of a call that ran reaches the model: %#', async (result, expected) => {
    const outputSchema = object({ id: { type: 'string' }, owner: { $ref: '#/$defs/Gone' } });
    const { actions } = await connect({ era, tools: [{ ...work, outputSchema }], result });
    expect(await told(actions)).toEqual([expected]);
  });
});

describe('a session that the server has forgotten', () => {
  test.each([404, 400])('is renewed once for calls side by side, after a %i, each time', async (forgets) => {
    const { server, actions } = await connect({ forgets });
    for (const round of [1, 2]) {
      server.session = undefined;
      expect(await told(actions, Array(3).fill({ action: 'work' }))).toEqual(Array(3).fill('worked'));
      expect([server.calls, server.greetings.length]).toEqual([3 * round, 1 + round]);
    }
  });

  test('is renewed by a later call if the server refuses at first', async () => {
    const { server, actions } = await connect();
    Object.assign(server, { session: undefined, refuses: { initialize: 503 } });
    expect(await told(actions)).toEqual([expect.stringMatching(/session has expired.*nothing was done/)]);
    server.refuses = {};
    expect([await told(actions), server.calls]).toEqual([['worked'], 1]);
  });

  test('never has a call that it took sent again', async () => {
    const begun = gate();
    const onCall = (response, state) => {
      state.session = undefined;
      response
        .writeHead(200, { 'content-type': 'text/event-stream' })
        .write(': working\n\n', () => begun.open(response));
      return response;
    };
    const { server, actions } = await connect({ onCall });
    const [results] = await Promise.all([told(actions), begun.opened.then((response) => response.destroy())]);
    expect([results, server.calls]).toEqual([[expect.stringContaining('outcome is unknown')], 1]);
  });

  test("is renewed for a client of your own, which keeps its name and its own requests' checks", async () => {
    const server = await serve({ tools: [work, { name: 'odd' }] });
    const client = new Client({ name: 'mine', version: '1' }, { capabilities: { roots: {} } });
    await client.connect(new StreamableHTTPClientTransport(new URL(server.url)));
    onTestFinished(() => client.close());
    const actions = await mcpActions(client, { autoApprove: true });
    server.session = undefined;
    expect(await told(actions)).toEqual(['worked']);
    expect(server.greetings[1]).toMatchObject({ clientInfo: { name: 'mine' }, capabilities: { roots: {} } });
    await expect(client.listTools()).rejects.toThrow('Invalid result');
  });
});

test.each([
  [400, 'nothing was done', 1],
  [401, 'nothing was done', 1],
  [404, 'nothing was done', 2],
  [504, 'outcome is unknown', 1],
])('a call that keeps getting %i: %s', async (status, words, sessions) => {
  const { server, actions } = await connect();
  server.refuses = { 'tools/call': status };
  expect([await told(actions), server.greetings.length]).toEqual([[expect.stringContaining(words)], sessions]);
});
