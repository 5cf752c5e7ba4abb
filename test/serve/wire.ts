import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { connectRun, serveRun } from 'loopchart';
import { follow, start } from '../engine/harness.js';

export const URL = 'http://127.0.0.1/run';

export const get = (lastId) => new Request(URL, { headers: lastId ? { 'last-event-id': lastId } : {} });

export const post = (body, type = 'application/json') =>
  new Request(URL, {
    method: 'POST',
    headers: { 'content-type': type },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });

/** Starts a loop on a script, and serves it. */
export function serve(loop, turns, { serve: options, ...rest } = {}) {
  const started = start(loop, turns, rest);
  return { ...started, served: serveRun(started.run, options) };
}

export function framesOf(text) {
  return [...text.matchAll(/^id: (.*)\ndata: ([^\n]*)\n\n/gm)].map(([, id, data]) => ({ id, ...JSON.parse(data) }));
}

export const textOf = async (served, lastId) => (await served.handle(get(lastId))).text();

/** A client whose requests go straight to `handle`. */
export function connect(handle, options = {}) {
  const remote = connectRun(URL, { fetch: async (url, init) => handle(new Request(url, init)), ...options });
  const errors = [];
  const quiet = { subscribe: (next) => remote.events$.subscribe({ next, error: (error) => errors.push(error) }) };
  return { remote, events: follow({ events$: quiet }), errors };
}

/** Serves a web-standard handler on loopback. */
export async function listen(handle) {
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const body = method === 'POST' ? Readable.toWeb(incoming) : undefined;
    const response = await handle(new Request(`${url}${incoming.url}`, { method, headers, body, duplex: 'half' }));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    await pipeline(response.body ? Readable.fromWeb(response.body) : [], outgoing).catch(() => {});
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const url = `http://127.0.0.1:${server.address().port}`;
  const drop = () => server.closeAllConnections();
  return { url, drop, close: () => new Promise((resolve) => server.close(resolve) && drop()) };
}
