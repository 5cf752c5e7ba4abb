import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { withJsonField } from '../../../loops/http-fuzztest/request/json-field.js';
import { parseRequest } from '../../../loops/http-fuzztest/request/parse.js';
import { answer, fuzz, serve, vary } from './service.js';

describe('parsing', () => {
  const post = (headers, rest) => `POST /a HTTP/1.1\nHost: a.test\n${headers}\n\n${rest}`;
  it.each([
    ['See (https://a.test/x?y=1).', { origin: 'https://a.test', method: 'GET', target: '/x?y=1' }],
    [
      'Like https://docs.test/a, try DELETE https://a.test:443/é/../b#top',
      { method: 'DELETE', target: '/%C3%A9/../b' },
    ],
    ['Test this: GET /a HTTP/2\r\nHost: A.test\r\n\r\nThanks', { origin: 'https://a.test', body: '' }],
    [
      'GET /a HTTP/1.1\nHost: b.test:81\nAccept-Encoding: zstd',
      { origin: 'http://b.test:81', headers: [['Host', 'b.test:81']] },
    ],
    [post('Content-Type: application/json\nContent-Length: 1', '{\n\n"a": 1}\nVary a.'), { body: '{\n\n"a": 1}' }],
    [post('Content-Type: application/x-www-form-urlencoded', 'a=1\nVary a.'), { body: 'a=1' }],
    [post('Content-Length: 2', 'é\n\nVary it.'), { body: 'é' }],
    [post('Content-Length: 2', 'edited'), { body: 'edited' }],
  ])('reads %j', (text, request) => expect(parseRequest(text, ['https://a.test'])).toMatchObject(request));

  it.each([
    '$ curl -v https://a.test/x\n* Connected\n> GET /x HTTP/2\n> Host: a.test\n> cookie: a=1; b=2\n* [HTTP/2] [1] sent\n> x-team: red\n> \n< HTTP/2 200\n< server: x',
    '> GET /x HTTP/1.1\r\n> Host: a.test\r\n> Cookie: a=1; b=2\r\n> X-Team: red\r\n>\r\nPlease test it.',
    'GET /x HTTP/2\r:authority: a.test\rcookie: a=1; b=2\rx-team: red',
    'GET /x HTTP/2\n:authority: a.test\ncookie: a=1\ncookie: b=2\nx-team: red',
    'Test this:\n```\n:authority: a.test\n:method: GET\n:path: /x\n:scheme: https\ncookie: a=1; b=2\nx-team: red\n```\nThanks',
    ':authority\na.test\n:method\nGET\n:path\n/x\n:scheme\nhttps\ncookie\na=1; b=2\nx-team\nred',
    ':method:\r\nGET\r\n:authority:\r\na.test\r\n:path:\r\n/x\r\nCookie:\r\na=1; b=2\r\nX-Team:\r\nred\r\n',
    'Fuzz https://a.test/x\ncookie: a=1; b=2\nx-team: red\n\nThanks',
    'https://a.test/x\n:authority: a.test\ncookie: a=1; b=2\nx-team: red',
    'GET https://a.test/x\nCookie\n\ta=1; b=2\nX-Team\tred',
  ])('keeps the headers of %j', (text) => {
    const { headers, ...rest } = parseRequest(text, ['https://a.test']);
    expect(rest).toEqual({ origin: 'https://a.test', method: 'GET', target: '/x', body: '' });
    expect(Object.fromEntries(new Headers(headers))).toEqual({ host: 'a.test', cookie: 'a=1; b=2', 'x-team': 'red' });
  });

  it.each([
    `curl -v -d '{"a":1}' https://a.test/x\n> POST /x HTTP/1.1\n> Host: a.test\n> Content-Length: 7\n>\n* sent`,
    ':method: POST\n:authority: a.test\n:path: /x\ncontent-type: application/json\n\n{"a":1}',
    'POST https://a.test/x\ncontent-type: application/json\n\n{"a":1}',
  ])('keeps the body of %j', (text) =>
    expect(parseRequest(text, ['https://a.test'])).toMatchObject({ method: 'POST', target: '/x', body: '{"a":1}' }),
  );

  it.each(['Hello', 'curl -d a=1 https://a.test/', 'Send {"a":1} to https://a.test/'])('leaves %j to a model', (text) =>
    expect(parseRequest(text, ['https://a.test'])).toBeUndefined(),
  );
});

describe('a JSON field', () => {
  it('is set or removed, and the rest stays', () => {
    const object = fc.dictionary(fc.stringMatching(/^[a-c]{1,2}$/), fc.jsonValue(), { minKeys: 1 });
    fc.assert(
      fc.property(
        object,
        fc.nat(),
        fc.constantFrom(0, 2),
        fc.constantFrom('[1]', undefined),
        (fields, pick, indent, json) => {
          const key = Object.keys(fields)[pick % Object.keys(fields).length];
          const edited = withJsonField(JSON.stringify({ list: [0, fields] }, null, indent), `list[1].${key}`, json);
          const expected = { list: [0, { ...fields, [key]: json && JSON.parse(json) }] };
          expect(JSON.stringify(JSON.parse(edited))).toBe(JSON.stringify(expected));
        },
      ),
      { seed: 1 },
    );
  });
});

describe('what is sent', () => {
  const json = ['application/json', '{"id": 9007199254740993, "user": {"age": 3}}'];
  const form = ['application/x-www-form-urlencoded', 'a=1+1&b=2'];
  const part = (name, value) => `--x\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n`;
  const multipart = ['multipart/form-data; boundary=x', `${part('a', 1)}${part('b', 2)}--x--`.replaceAll('\r', '')];
  const bodies = (...list) => list.map((body) => ({ body }));
  it.each([
    [
      form,
      vary('query', { name: 'q', values: ['a&é'], omit: true }),
      [{ url: '/p?q=a%26%C3%A9&r=%7e' }, { url: '/p?r=%7e' }],
    ],
    [
      form,
      vary('path', { template: '/u/{}', range: { from: 4, to: 1, step: 2 } }),
      [{ url: '/u/4?q=1&r=%7e' }, { url: '/u/2?q=1&r=%7e' }],
    ],
    [form, vary('method', { values: ['get', 'TRACE'] }), [{ method: 'GET', body: form[1] }, { method: 'TRACE' }]],
    [
      form,
      vary('cookie', { name: 'a', lengths: [3], omit: true }),
      [{ headers: { cookie: 'a=AAA; b=2' } }, { headers: { cookie: 'b=2' } }],
    ],
    [form, vary('body', { name: 'b', values: ['$& '] }), bodies('a=1+1&b=%24%26%20')],
    [
      json,
      vary('body', { name: 'user.age', values: [null, '3'] }),
      bodies(json[1].replace(' 3}', ' null}'), json[1].replace(' 3}', ' "3"}')),
    ],
    [json, vary('body', { name: 'admin', values: [true] }), bodies(json[1].replace('}}', '},"admin":true}'))],
    [json, vary('body', { values: ['{é'], omit: true }), bodies('{é', '')],
    [
      multipart,
      vary('body', { name: 'a', values: ['z'], omit: true }),
      bodies(`${part('a', 'z')}${part('b', 2)}--x--\r\n`, `${part('b', 2)}--x--\r\n`),
    ],
  ])('differs in the varied part alone: %#', async ([type, body], turn, expected) => {
    const service = await serve();
    await fuzz(service, `POST /p?q=1&r=%7e HTTP/1.1\nCookie: a=1; b=2\nContent-Type: ${type}\n\n${body}`, [
      turn,
      answer,
    ]);
    expect(service.requests.slice(1)).toMatchObject(expected);
  });

  it('is what is reported', async () => {
    const service = await serve(({ headers }, response) => response.writeHead(headers.origin ? 500 : 200).end());
    const turns = [vary('header', { name: 'Origin', values: ['密 é'] }), answer];
    const { result } = await fuzz(service, 'PUT /a/../b HTTP/1.1\nsec-Fetch-Mode: x\n\né', turns);
    const { method, url, rawHeaders, body } = service.requests[1];
    const head = rawHeaders.map((text, at) => (at % 2 ? `: ${Buffer.from(text, 'latin1')}\n` : text)).join('');
    expect(result.vars.trials[0].sent).toBe(`${method} ${url} HTTP/1.1\n${head}\n${body}`);
  });
});
