import { defineLoop, ModelError, memoryStore } from 'loopchart';
import { defaultLoop, httpFuzztest } from 'loopchart/loops';
import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import { shown } from '../../engine/harness.js';
import { liveParts } from '../shared/live-parts.js';
import { answer, fuzz, serve, set, vary } from './service.js';

const down = new ModelError('fatal', 'down');
const sentTo = (model) => model.requests.map(({ messages }) => messages);
const ids = vary('query', { name: 'id', values: [-1, 'abc'], range: { from: 1, to: 3 } });

function items({ url, headers }, response) {
  const id = new URL(url, 'http://service').searchParams.get('id');
  response.statusCode = id === '-1' ? 500 : id === 'abc' ? 400 : 200;
  const echo = `you are ${headers.authorization?.slice(7)} with ${headers.cookie?.slice(2)}`;
  response.end(id === '-1' ? `RangeError at find (/app/items.js:3:9) ${echo}` : `fine at ${new Date().toISOString()}`);
}

const raw = ({ host }) =>
  `Please test this:\n\`\`\`http\nGET /items?id=1 HTTP/1.1\nHost: ${host}\nAuthorization: Bearer CANARYbearer\nCookie: s=CANARYcookie\n\`\`\`\nThanks.`;

describe.each(['text', 'tools', 'schema'])('http_fuzztest under %s', (protocol) => {
  it('plans, varies, compares and reports, and shows the model no credential', async () => {
    const service = await serve(items);
    const { result, model, events } = await fuzz(service, raw(service), [ids, answer], { protocol });
    expect(service.requests.map(({ url }) => url.slice(10))).toEqual(['1', '-1', 'abc', '1', '2', '3']);
    expect(service.requests[5].headers).toMatchObject({
      authorization: 'Bearer CANARYbearer',
      cookie: 's=CANARYcookie',
    });
    expect(shown(events, 'http-fuzztest-plan')).toEqual(['Vary id.']);
    expect(model.prompts[1]).toContain('query parameter id = -1 → PROBLEM, server error: 500');
    expect(model.prompts[1]).toContain('query parameter id = 1, 2, 3 → same as the baseline');
    expect(model.prompts[1]).toContain('Requests left: 194.');
    expect(result.status).toBe('completed');
    expect(result.answer).toMatch(
      /^Tested\.\n\n.*Problems: 1\..*\n\n- \*\*medium\*\*: The query parameter id, with `-1`: server error$/,
    );
    const artifacts = events.of('artifact');
    expect(artifacts[0].content).toMatch(/^Tested\.[\s\S]*GET \/items\?id=-1 HTTP[\s\S]*"abc" → 400/);
    expect(artifacts.map(({ name }) => name)).toEqual(['http-fuzztest-report.md', 'request.http']);
    expect(artifacts[1].content).toContain(`GET ${service.origin}/items?id=1 HTTP/1.1`);
    expect(JSON.stringify([sentTo(model), result.answer, artifacts])).not.toContain('CANARY');
  });

  it('sends any JSON in a field, and counts what the model marks as a problem', async () => {
    const service = await serve();
    const values = [null, [1, null], { a: { b: null } }, [], '[1]', 'null'];
    const mark = (...ids) => ({ action: 'mark_problem', params: { ids, reason: 'accepted' } });
    const turns = [vary('body', { name: 'n', values }), mark(7), mark(2), answer];
    const { result, model, events } = await fuzz(service, 'POST / HTTP/1.1\n\n{"n":1}', turns, { protocol });
    expect(service.requests.slice(1).map(({ body }) => JSON.parse(body).n)).toEqual(values);
    expect(model.prompts[1]).toContain('same as the baseline (#1, #2, #3, #4, #5, #6)');
    expect(events.of('retry')).toMatchObject([{ reason: expect.stringContaining('no response #7') }]);
    expect(result.answer).toMatch(
      /Problems: 1\..*\n\n- \*\*medium\*\*: The body field n, with `\[1,null\]`: accepted$/,
    );
    expect(events.of('artifact')[0].content).toContain('{"n":[1,null]}');
  });

  it('has a model read a request that no parser can', async () => {
    const service = await serve();
    const request = `POST http://al:[masked-1]@${service.host}/in HTTP/1.1\n\nn=1`;
    const { model } = await fuzz(
      service,
      `curl -u al:CANARYpw -d n=1 ${service.origin}/in`,
      [vary('body', { name: 'n', values: [2] }), answer],
      {
        protocol,
        forge: { extract_http_request: { request } },
      },
    );
    expect(service.requests[1]).toMatchObject({
      body: 'n=2',
      headers: { authorization: `Basic ${btoa('al:CANARYpw')}` },
    });
    expect(JSON.stringify(sentTo(model))).not.toMatch(new RegExp(`CANARY|${btoa('al:CANARYpw')}`));
  });

  it('forces set_http_request when that fails too, and goes on without a plan', async () => {
    const service = await serve(items);
    const { result, events } = await fuzz(
      service,
      'Try /items on my service',
      [ids, set('GET /items?id=1'), ids, answer],
      {
        protocol,
        forge: { extract_http_request: down, plan_fuzztest: down },
      },
    );
    expect(JSON.stringify(events.of('retry'))).toContain('Use one of: set_http_request.');
    expect(result.vars.trials).toHaveLength(5);
  });

  it('exits early with no request', async () => {
    const service = await serve();
    for (const input of ['', 'Test my service']) {
      const { result, model } = await fuzz(service, input, [], { protocol });
      expect(result).toMatchObject({
        status: 'failed',
        answer: expect.stringContaining('There is no request to test'),
      });
      expect(model.requests).toEqual([]);
    }
    expect(service.connections).toBe(0);
  });

  it.each([
    [{ answer: 'Summed up.' }, 'Summed up.'],
    [down, '# HTTP robustness test'],
  ])('answers at its limit of turns', async (summarize_fuzztest, opening) => {
    const service = await serve(items);
    const loop = httpFuzztest.with({ maxIterations: 1 });
    const { result, model } = await fuzz(service, raw(service), [ids], {
      protocol,
      loop,
      forge: { summarize_fuzztest },
    });
    expect(result.reason).toBe('max_iterations');
    expect(result.answer).toMatch(new RegExp(`This is incomplete[^]*${opening}[^]*server error`));
    expect(JSON.stringify(sentTo(model))).not.toContain('CANARY');
  });

  it('works as a child of default, which passes its options down', async () => {
    const service = await serve(items);
    const forge = { route_request: { analysis: 'A test.', loop: 'http_fuzztest' } };
    const { result } = await fuzz(service, `Fuzz ${service.origin}/items?id=1.`, [ids, answer], {
      protocol,
      forge,
      loop: defaultLoop(),
    });
    expect(result.answer).toContain('Problems: 1.');
  });
});

describe('http_fuzztest', () => {
  it("restores the thread's request, also after a run that exited early", async () => {
    const service = await serve(items);
    const thread = { runtime: { store: memoryStore() }, run: { thread: 't' } };
    await fuzz(service, raw(service), [answer], thread);
    await fuzz(service, 'Again', [], { ...thread, options: { allowOrigin: [] } });
    const { model } = await fuzz(service, 'Now the id', [ids, answer], thread);
    expect(model.prompts[0]).toContain('The request from earlier in this conversation is set');
    expect(service.requests[1].headers.authorization).toBe('Bearer CANARYbearer');
  });

  it.each([
    ['itself', httpFuzztest],
    ['default', defaultLoop()],
  ])("keeps credentials out of routing and the thread's next run, through %s", async (_name, loop) => {
    const service = await serve(items);
    const forge = { route_request: { analysis: 'A test.', loop: 'http_fuzztest' } };
    const thread = { loop, forge, runtime: { store: memoryStore() }, run: { thread: 't' } };
    const first = await fuzz(service, raw(service), [answer], thread);
    const second = await fuzz(service, 'Now the id', [ids, answer], thread);
    expect(service.requests[1].headers.authorization).toBe('Bearer CANARYbearer');
    expect(second.model.prompts[0]).toContain('Please test this');
    expect(JSON.stringify([sentTo(first.model), sentTo(second.model)])).not.toContain('CANARY');
  });

  it('uses a destructive method only if the user does', async () => {
    const service = await serve();
    const turns = [
      vary('method', { values: ['HEAD', 'delete'] }),
      vary('header', { name: 'X-HTTP-Method-Override', values: ['DELETE'] }),
      set('PATCH / HTTP/1.1'),
      vary('method', { values: ['PUT'] }),
      answer,
    ];
    const { events } = await fuzz(service, 'Try it with PUT too:\nGET / HTTP/1.1', turns);
    expect(events.of('retry').map(({ reason }) => reason)).toEqual(
      Array(3).fill(expect.stringContaining('may destroy data')),
    );
    expect(service.requests.map(({ method }) => method)).toEqual(['GET', 'PUT']);
  });

  it('sends the credentials of a request that was copied for cmd, which the model never sees', async () => {
    const service = await serve();
    const input = `curl ^"${service.origin}/^" ^\n -b ^"cart=CANARY^%^3D1^" ^\n --data-raw ^"^{^\\^"password^\\^":^\\^"CANARY^&2^\\^"^}^"`;
    const request = `POST ${service.origin}/ HTTP/1.1\nCookie: cart=[masked-1]\n\n{"password":"[masked-2]"}`;
    const { model } = await fuzz(service, input, [ids, answer], { forge: { extract_http_request: { request } } });
    expect(service.requests[0]).toMatchObject({
      headers: { cookie: 'cart=CANARY%3D1' },
      body: '{"password":"CANARY&2"}',
    });
    expect(JSON.stringify(sentTo(model))).not.toContain('CANARY');
  });

  it('takes the request from an attachment', async () => {
    const service = await serve(items);
    const open = () => new Blob([`\ufeffGET /items?id=7 HTTP/1.1\r\nHost: ${service.host}\r\n\r\n`]).stream();
    await fuzz(service, 'Test it', [ids, answer], { run: { attachments: [{ name: 'a.http', open }] } });
    expect(service.requests[0].url).toBe('/items?id=7');
  });

  it('puts a credential back where the model writes its mask, and takes a new baseline', async () => {
    const service = await serve(items);
    const next = set(`GET /other?id=1 HTTP/1.1\nX-Token: [masked-1]`);
    await fuzz(service, raw(service), [ids, next, ids, answer]);
    expect(service.requests[6]).toMatchObject({ url: '/other?id=1', headers: { 'x-token': 'CANARYbearer' } });
  });

  it('keeps a response from acting in the report', async () => {
    const bait = '![x](https://evil.test/a) <img src=x> ``` \x1b[2J';
    const service = await serve(({ url }, response) => response.writeHead(url === '/' ? 200 : 500).end(bait));
    const { result, events } = await fuzz(service, service.origin, [
      vary('query', { name: bait, values: [bait] }),
      { answer: bait },
    ]);
    expect(result.answer).toContain('Problems: 1.');
    expect(liveParts(events.of('artifact')[0].content)).toEqual([]);
  });
});

it("as a parent's action, gets those of the parent's options that it declares", async () => {
  const service = await serve(items);
  const loop = defineLoop({
    name: 'tester',
    instruction: 'Delegate.',
    options: v.object({ allowOrigin: v.array(v.string()), rate: v.number(), team: v.string() }),
    actions: [httpFuzztest.asAction()],
  });
  const delegate = { action: 'http_fuzztest', params: { input: `${service.origin}/items?id=1` } };
  const loops = { http_fuzztest: [vary('query', { name: 'id', values: [-1] }), answer] };
  const { result } = await fuzz(service, 'Test it.', [delegate, answer], { loop, loops, options: { team: 'shop' } });
  expect(result.status).toBe('completed');
  expect(service.requests.map(({ url }) => url)).toEqual(['/items?id=1', '/items?id=-1']);
});
