import { gzipSync } from 'node:zlib';
import { createRuntime, defineLoop, ModelError, memoryStore } from 'loopchart';
import { defaultLoop, httpFlowAnalyze } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it } from 'vitest';
import { play } from '../../engine/harness.js';
import { liveParts } from '../shared/live-parts.js';
import { analyze, answer, entry, file, filter, harOf, match, read } from './har.js';

const shop = [
  entry('https://shop.test/seen/CANARYcookie1', { text: 'Welcome back, CANARYbearer1' }),
  entry('https://shop.test/login?api_key=CANARYquery1', {
    method: 'POST',
    body: 'user=al&password=CANARY+pass%261',
    status: 302,
    set: { 'Set-Cookie': 'a=CANARYcookie1; HttpOnly\nb=CANARYcookie2', Location: '/cb#id_token=CANARYfragment' },
    text: '{"echo":"CANARY pass&1"}',
  }),
  entry('https://pay.test/charge', {
    method: 'POST',
    headers: { Authorization: 'Bearer CANARYbearer1', Cookie: 'a=CANARYcookie1' },
    status: 502,
    time: 9000,
    text: '{"error":"card_declined","refresh_token":"CANARYrefresh"}',
  }),
  ...Array.from({ length: 30 }, (_, index) => entry(`https://cdn.test/${index}.js`)),
];
const feedbacks = ({ model }) =>
  model.requests
    .at(-1)
    .messages.map(({ content }) => content)
    .join('\n');

describe.each(['text', 'tools', 'schema'])('http_flow_analyze under %s', (protocol) => {
  it('filters, matches, reads and collects findings, and no secret gets out', async () => {
    const finding = 'The charge #3 got a 502.';
    const turns = [
      filter({ status: '5xx' }),
      match('declined', { finding }),
      read(1, { finding }),
      read(2),
      read(3),
      answer,
    ];
    const store = memoryStore();
    const ran = await analyze(shop, turns, { protocol, runtime: { store } });
    const { model, result, events } = ran;
    expect(model.prompts[0]).toContain('Flows: 33, of which 1 failed.');
    expect(model.prompts[1]).toContain('Flows that match: 1.\n#3 POST https://pay.test/charge → 502');
    expect(model.prompts[2]).toContain('response: 502 {"error":"card_declined"');
    expect(feedbacks(ran)).toContain('Set-Cookie: a=[masked-1]; HttpOnly');
    expect(feedbacks(ran)).toContain('Cookie: a=[masked-1]\n');
    expect(result).toMatchObject({ status: 'completed', vars: { findings: [finding] } });
    expect(result.answer).toBe('The card was declined.');
    expect(events.of('artifact')).toMatchObject([
      {
        name: 'http-flow-report.md',
        content: expect.stringContaining(`${result.answer}\n\n## Findings\n\n- ${finding}`),
      },
    ]);
    expect(JSON.stringify([model.requests, events, result, store.read(result.runId)])).not.toContain('CANARY');
  });

  it('forges the summary when the model gives none', async () => {
    const forge = { summarize_flows: { answer: 'See #3.' } };
    const { result, model } = await analyze(shop, [read(3), { action: 'finish' }], { protocol, forge });
    expect(result.answer).toMatch(/^See #3\./);
    expect(model.forgePrompts('summarize_flows')[0]).toContain('card_declined');
    expect(model.forgePrompts('summarize_flows')[0]).not.toContain('CANARY');
  });

  it('answers from its notes at its limit, when the forge fails too', async () => {
    const { result } = await analyze(shop, [read(3), read(2, { finding: '#3 was declined.' })], {
      protocol,
      loop: httpFlowAnalyze.with({ maxIterations: 2 }),
      forge: { summarize_flows: new ModelError('fatal', 'down') },
    });
    expect(result.reason).toBe('max_iterations');
    expect(result.answer).toMatch(/This is incomplete[\s\S]*#3 was declined[\s\S]*card_declined/);
  });

  it.each([
    [undefined, 'failed', 'There is no HAR file'],
    [[], 'completed', 'holds no requests'],
    ['', 'completed', 'holds no requests'],
    ['{"token": CANARY', 'failed', 'cut off'],
    ['{"log": null}', 'failed', 'has no log.entries'],
  ])('ends early on %j', async (har, status, text) => {
    const { result, model } = await analyze(har, [], { protocol });
    expect(result).toMatchObject({ status, answer: expect.stringContaining(text) });
    expect(JSON.stringify(result)).not.toContain('CANARY');
    expect(model.requests).toEqual([]);
  });

  it('works as a child', async () => {
    const parent = defineLoop({ name: 'parent', instruction: 'Delegate.', actions: [httpFlowAnalyze.asAction()] });
    const { model } = await analyze(
      shop,
      [{ action: 'http_flow_analyze', params: { input: 'Why?' } }, { answer: 'Done.' }],
      {
        protocol,
        loop: parent,
        loops: { http_flow_analyze: [read(3), answer] },
      },
    );
    expect(model.prompts.at(-1)).toContain('The card was declined.');
  });
});

describe('http_flow_analyze', () => {
  const told = async (har, turn) => feedbacks(await analyze(har, [turn, answer]));

  it('is no oracle for a secret', async () => {
    for (const probe of [
      match('Bearer C'),
      match('password=C'),
      filter({ url: 'api_key=C' }),
      filter({ url: 'seen/C' }),
    ]) {
      expect(await told(shop, probe)).toContain('Flows that match: 0.');
    }
  });

  it('masks a secret that the question quotes', async () => {
    const { model, result } = await analyze(shop, [answer], { input: 'Who sees CANARYcookie2?' });
    expect(JSON.stringify([model.requests, result])).not.toContain('CANARY');
  });

  it('sorts, pages, and finds what is absent', async () => {
    expect(await told(shop, filter({ sort: 'slowest' }))).toMatch(/match: 33\.\n#3 [\s\S]*13 more: set skip to 20/);
    expect(await told(shop, filter({ url: 'CDN', skip: 29 }))).toContain('match: 30.\n#33 ');
    expect(await told(shop, match('^authorization:', { absent: true, method: 'post' }))).toContain('match: 1.\n#2 ');
    const long = [entry('https://a.test/', { text: `${'x'.repeat(5000)}END` })];
    expect(await told(long, read(1))).toContain('side "response" and offset 3000');
    expect(await told(long, read(1, { side: 'response', offset: 3000 }))).toContain('xEND');
  });

  it('sends back an unknown flow, a bad pattern and a bad status', async () => {
    const turns = [read(99), read(1, { finding: 'See #40.' }), match('(a'), filter({ status: 'bad' }), answer];
    const { events, result } = await analyze(shop, turns);
    expect(JSON.stringify(events.of('retry'))).toMatch(/no flow #99.*no flow #40.*not valid.*Write statuses/);
    expect(result.vars.findings).toEqual([]);
  });

  it('reads the file as it is saved', async () => {
    const json = harOf(shop);
    const seen = async (har) => (await analyze(har, [read(3), answer])).events.of('artifact')[0].content;
    const clean = await seen(json);
    for (const saved of [`\ufeff${json}`, gzipSync(json), Buffer.from(`\ufeff${json}`, 'utf16le')]) {
      expect(await seen(saved)).toBe(clean);
    }
  });

  it('reads Base64, parsed fields, WebSocket messages and entries with little in them', async () => {
    const text = Buffer.from('{"note":"héllo CANARYparam","token":"CANARYbody"}').toString('base64');
    const entries = [
      {
        request: {
          cookies: [{ name: 'a', value: 'CANARYjar' }],
          postData: { params: [{ name: 'pwd', value: 'CANARYparam' }] },
        },
        response: { status: 200, content: { encoding: 'base64', text } },
        _webSocketMessages: [{ type: 'send', data: '{"auth":"CANARYsocket"}' }],
      },
      { time: -1, request: { url: 'https://a.test/', headers: null }, response: { _error: 'net::ERR_FAILED' } },
      null,
    ];
    const shown = await told(entries, read(1));
    expect(shown).toMatch(/no response net::ERR_FAILED[\s\S]*Cookie: a=\[masked[\s\S]*héllo \[masked[\s\S]*send: /);
    expect(shown).not.toContain('CANARY');
  });

  it('refuses a file past the limit without reading it all', async () => {
    const chunk = new TextEncoder().encode(`{"a":"${'x'.repeat(1 << 20)}"},`);
    const endless = {
      name: 'big.har',
      open: () =>
        new ReadableStream({
          start: (stream) => stream.enqueue(Buffer.from('{"log":{"entries":[')),
          pull: (stream) => stream.enqueue(chunk),
        }),
    };
    const { result } = await play(httpFlowAnalyze, [], { run: { attachments: [endless] } });
    expect(result.answer).toContain('larger than 200 MB');
  }, 60_000);

  it('keeps traffic from acting in the report', async () => {
    const bait = '![x](https://evil.test/a) <img src=x> ``` \x1b[2J';
    const har = [entry(`https://a.test/${bait}`, { status: 500, text: bait })];
    const { events } = await analyze(har, [read(1, { finding: bait }), { answer: bait }]);
    expect(liveParts(events.of('artifact')[0].content)).toEqual([]);
  });

  it('reads the file again in another process, with the same masks', async () => {
    const store = memoryStore();
    const first = await analyze(shop, [read(2), read(3), answer], { runtime: { store } });
    const runtime = createRuntime({ model: scriptedModel([read(3), answer]), store });
    const fork = await runtime.fork(httpFlowAnalyze, first.result.runId, { turn: 2, attachments: [file(harOf(shop))] });
    expect((await fork.result).vars).toEqual(first.result.vars);
  });

  it('is reached from default', async () => {
    const forge = { route_request: { analysis: 'A HAR file.', loop: 'http_flow_analyze' } };
    const { result, model } = await analyze(shop.slice(1), [read(2), answer], { loop: defaultLoop(), forge });
    expect(model.forgePrompts('route_request')[0]).toContain('api_key=[masked]');
    expect(JSON.stringify(model.requests)).not.toContain('CANARY');
    expect(result.answer).toBe(answer.answer);
  });
});
