import { createHash } from 'node:crypto';
import { get } from 'node:http';
import { startVisualizer } from 'loopchart/visualizer';
import { describe, expect, it } from 'vitest';
import { started } from './client.js';

const statusOf = (url, headers = {}) =>
  new Promise((resolve, reject) => {
    get(url, { headers }, (response) => resolve(response.destroy().statusCode)).on('error', reject);
  });

describe('the server', () => {
  it('listens on 127.0.0.1, with a token of its own', async () => {
    const urls = [(await started()).visualizer.url, (await started()).visualizer.url];
    for (const url of urls) expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=[0-9a-f]{36}$/);
    expect(new URL(urls[0]).search).not.toBe(new URL(urls[1]).search);
  });

  it.each(['/', '/events', '/commands'])(
    'refuses %s without the token, or to a foreign Host or Origin',
    async (path) => {
      const url = (await started()).at(path);
      const withToken = (token) => Object.assign(new URL(url), { search: token && `token=${token}` });
      for (const token of ['', 'a'.repeat(36), 'é'.repeat(36)]) expect(await statusOf(withToken(token))).toBe(403);
      expect(await statusOf(url, { host: `other.example:${url.port}` })).toBe(403);
      for (const origin of ['https://other.example', 'null', 'http://127.0.0.1:1'])
        expect(await statusOf(url, { origin })).toBe(403);
      expect(await statusOf(url, { origin: url.origin })).not.toBe(403);
      expect(await statusOf(url, { host: `localhost:${url.port}` })).not.toBe(403);
    },
  );

  it('allows the page its own script and style, and nothing from outside', async () => {
    const response = await fetch((await started()).visualizer.url);
    const html = await response.text();
    const hashOf = (pattern) => createHash('sha256').update(html.match(pattern)[1]).digest('base64');
    expect(response.headers.get('content-security-policy').split('; ')).toEqual([
      "default-src 'none'",
      `script-src 'sha256-${hashOf(/<script id="script">(.*?)<\/script>/s)}'`,
      `style-src 'sha256-${hashOf(/<style id="style">(.*?)<\/style>/s)}'`,
      'img-src data:',
      "connect-src 'self'",
      "base-uri 'none'",
      "form-action 'none'",
      "frame-ancestors 'none'",
    ]);
    expect(response.headers.get('referrer-policy')).toBe('no-referrer');
    for (const name of ['react-dom', 'marked', 'dompurify']) expect(html).toMatch(new RegExp(`^${name} \\d`, 'm'));
  });

  it('says what is wrong with a command, and goes on serving', async () => {
    const { at, command } = await started();
    expect((await fetch(at('/commands'), { method: 'POST', body: '{' })).status).toBe(400);
    expect((await command({ type: 'explode' })).error).toContain('explode');
    expect((await command({ type: 'pause', id: 'nobody' })).error).toContain('isn\'t running "nobody"');
    expect((await command({ type: 'fork', id: 'a', point: { turn: 1 } })).error).toContain('visualize()');
    const op = { type: 'op.Exit', answer: 'x' };
    expect((await command({ type: 'respond', id: 'a', waitId: 'a:1', response: op })).error).toContain('response');
    expect(await command({ type: 'break', on: 'llm', enabled: true })).toEqual({});
  });

  it('names a bad option, and a port that is in use', async () => {
    await expect(startVisualizer({ port: 70_000 })).rejects.toThrow('"port" must be');
    await expect(startVisualizer({ breakOn: ['note'] })).rejects.toThrow('"action.<name>"');
    const port = Number((await started()).at('/').port);
    await expect(startVisualizer({ port })).rejects.toThrow(`The port ${port} is in use`);
  });
});
