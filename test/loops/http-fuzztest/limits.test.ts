import { gzipSync } from 'node:zlib';
import { createRuntime, memoryStore } from 'loopchart';
import { httpFuzztest } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it } from 'vitest';
import { gate } from '../../engine/harness.js';
import { answer, begin, forged, fuzz, serve, set, vary } from './service.js';

const numbers = (to) => vary('query', { name: 'n', range: { from: 1, to } });
const paths = (...values) => vary('path', { values });
const redirect = (response, location, status = 302) => response.writeHead(status, { location }).end();

describe('origins', () => {
  it('sends nothing, and asks no model, unless the exact origin is allowed', async () => {
    const [service, other] = [await serve(), await serve()];
    for (const [allowOrigin, why] of [
      [undefined, 'Name the service'],
      [[other.origin], 'may be tested'],
      [[`https://${service.host}`], 'may be tested'],
      [[service.origin.replace('127.0.0.1', 'localhost')], 'may be tested'],
      [[service.host], 'is not an origin'],
      [[`${service.origin}/api`], 'is not an origin'],
      [['http://*'], 'is not an origin'],
    ]) {
      const { result, model } = await fuzz(service, `${service.origin}/a`, [], { options: { allowOrigin } });
      expect(result).toMatchObject({ status: 'failed', answer: expect.stringContaining(why) });
      expect(model.requests).toEqual([]);
    }
    expect(service.connections + other.connections).toBe(0);
  });

  it.each([
    [(other) => set(other.origin), 'may go only to'],
    [(other, own) => set(`${own.origin}@${other.host}/`), 'may go only to'],
    [(other) => set(`GET / HTTP/1.1\nHost: ${other.host}`), 'may go only to'],
    [(other) => paths(`${other.origin}/`), 'cannot name another host'],
    [(other) => paths(`@${other.host}/`), 'cannot name another host'],
    [() => vary('header', { name: 'A', values: ['a\r\n\r\nGET /2 HTTP/1.1'] }), 'line break'],
    [() => vary('cookie', { name: 'a', values: ['a\nB: b'] }), 'line break'],
    [() => vary('header', { name: 'A: a\r\nB', values: ['b'] }), 'one word'],
    [() => vary('header', { name: 'content-length', values: [0] }), 'set for you'],
    [() => vary('header', { name: 'Transfer-Encoding', values: ['chunked'] }), 'set for you'],
    [() => vary('method', { values: ['connect'] }), 'not CONNECT'],
    [() => vary('method', { values: ['GET / HTTP/1.1\r\n'] }), 'one word'],
    [() => numbers(Number.MAX_SAFE_INTEGER), 'at most 100'],
    [() => numbers(1e300), 'not valid'],
    [() => vary('query', { name: 'n' }), 'at least one'],
  ])('refuses step %# before anything is sent', async (turn, why) => {
    const [service, other] = [await serve(), await serve()];
    const { events } = await fuzz(service, service.origin, [turn(other, service), answer]);
    expect(JSON.stringify(events.of('retry'))).toContain(why);
    expect(service.connections + other.connections).toBe(0);
  });

  it('stays on its connection whatever the path and Host say', async () => {
    const [service, other] = [await serve(), await serve()];
    const odd = [`//${other.host}/`, `/\\${other.host}`, '/a/../%zz', '/a b\r\n'];
    await fuzz(service, service.origin, [
      paths(...odd),
      vary('header', { name: 'Host', values: [other.host], omit: true }),
      answer,
    ]);
    expect(service.requests.map(({ url }) => url)).toEqual(['/', ...odd.slice(0, 3), '/a%20b%0D%0A', '/', '/']);
    expect(service.requests.slice(-2).map(({ headers }) => headers.host)).toEqual([other.host, undefined]);
    expect(other.connections).toBe(0);
  });

  it('checks and counts each hop of a redirect', async () => {
    const other = await serve();
    const service = await serve(({ url, headers }, response) => {
      const to = { '/a': '/b', '/b': `//${other.host}/`, '/loop': '/loop', '/blob': `blob:http://${headers.host}/x` }[
        url
      ];
      return to ? redirect(response, to) : response.end();
    });
    const { events, result } = await fuzz(service, service.origin, [paths('/a', '/loop', '/blob'), answer]);
    expect(other.connections).toBe(0);
    expect(events.of('artifact')[0].content).toMatch(
      /302 to \/b, then 302 to .* its origin is not allowed[\s\S]*too many redirects/,
    );
    expect([service.requests.length, result.vars.meter.used]).toEqual([8, 8]);
  });

  it('keeps credentials from a second allowed origin', async () => {
    const other = await serve();
    const service = await serve((_request, response) => redirect(response, other.origin, 303));
    const input = `POST ${service.origin}/ HTTP/1.1\nCookie: a=b\nX-Api-Key: k\nAccept: */*\n\nn=1`;
    const turns = [set(`GET ${other.origin}/?a=[masked-1]`), numbers(1), answer];
    const { events } = await fuzz(service, input, turns, { options: { allowOrigin: [service.origin, other.origin] } });
    expect(JSON.stringify(events.of('retry'))).toContain('The masked values belong to');
    expect(other.requests[0]).toMatchObject({ method: 'GET', body: '' });
    expect(other.requests[0].rawHeaders).toEqual(['Host', other.host, 'Accept', '*/*', 'Connection', 'close']);
  });
});

describe('the cap and the rate', () => {
  it('holds across steps and failed requests, and ends with a summary', async () => {
    const service = await serve(({ url }, response) => (url === '/?n=2' ? response.destroy() : response.end()));
    const { result } = await fuzz(service, service.origin, [numbers(3), numbers(50)], { options: { maxRequests: 7 } });
    expect(service.requests).toHaveLength(7);
    expect(result.status).toBe('completed');
    expect(result.answer).toMatch(/^Summed up\.[\s\S]*no response[\s\S]*47 of 50 values were not sent/);
  });

  it('holds in the middle of a redirect, and for several calls in one reply', async () => {
    const service = await serve((_request, response) => redirect(response, '/again'));
    await fuzz(service, service.origin, [[numbers(2), numbers(3)]], { protocol: 'tools', options: { maxRequests: 6 } });
    expect(service.requests).toHaveLength(6);
  });

  it('holds when a crash cuts a step off', async () => {
    const midway = gate();
    const service = await serve(({ url }, response) =>
      url === '/?n=2' && service.requests.length === 3 ? midway.open() : response.end(),
    );
    const [store, copy] = [memoryStore(), memoryStore()];
    const { run } = begin(service, service.origin, [numbers(2)], {
      runtime: { store },
      run: { id: 'r' },
      options: { maxRequests: 15 },
    });
    await midway.opened;
    const { steps, summary } = store.read('r');
    for (const [index, step] of steps.entries()) copy.append(index, step, summary);
    run.cancel();
    expect((await run.result).answer).toContain('its requests are not listed');

    const model = scriptedModel([numbers(50)], { forge: forged });
    const result = await (await createRuntime({ model, store: copy }).resume(httpFuzztest, 'r')).result;
    expect(result.answer).toContain('It counts as 12 requests');
    expect(service.requests).toHaveLength(3 + 3);
  });

  it('spaces requests out, across steps too', async () => {
    const service = await serve();
    await fuzz(service, service.origin, [numbers(2), numbers(1), answer], { options: { rate: 20 } });
    const gaps = service.requests.slice(1).map(({ at }, index) => at - service.requests[index].at);
    expect(gaps).toHaveLength(3);
    expect(Math.min(...gaps)).toBeGreaterThanOrEqual(49);
  });
});

describe('a service that misbehaves', () => {
  it('is left alone once it stops answering', async () => {
    const service = await serve(({ url }, response) => url === '/' && response.end());
    const { events } = await fuzz(service, service.origin, [numbers(9), answer], {
      options: { requestTimeoutMs: 500 },
    });
    expect(service.requests).toHaveLength(4);
    expect(events.of('artifact')[0].content).toMatch(/6 of 9 values were not sent[\s\S]*timed out after 500 ms/);
  });

  it('is not varied when the baseline fails', async () => {
    const service = await serve((_request, response) => response.destroy());
    const { result } = await fuzz(service, service.origin, [numbers(9), answer]);
    expect(service.requests).toHaveLength(1);
    expect(result.answer).toContain('The unchanged request got no response');
  });

  it('cannot flood or stall the run with a body', async () => {
    const bomb = gzipSync(Buffer.alloc(50e6, 'z'));
    const service = await serve(({ url }, response) => {
      const flood = () => response.write('x'.repeat(65_536), (error) => error || setImmediate(flood));
      if (url === '/flood') flood();
      else if (url === '/bomb') response.writeHead(200, { 'content-encoding': 'gzip' }).end(bomb);
      else if (url === '/stall') response.write('a');
      else if (url === '/empty') response.writeHead(204, { 'content-encoding': 'gzip' }).end();
      else response.end();
    });
    const turns = [paths('/flood', '/bomb', '/stall', '/empty'), answer];
    const { result } = await fuzz(service, service.origin, turns, { options: { requestTimeoutMs: 1_000 } });
    expect(result.vars.trials.map(({ outcome }) => outcome)).toEqual([
      '200, 262144 bytes or more',
      '200, 262144 bytes or more',
      '200, 1 bytes, broken off (timed out after 1000 ms)',
      '204, 0 bytes',
    ]);
    expect(result.vars.trials[1].excerpt).toContain('zzz');
  });
});
