import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import { toFailure } from '../../src/define/json/failure.js';
import type { Runs } from '../live/runs.js';
import { type CommandResult, commandSchema } from '../protocol.js';
import { refusalOf } from './admission.js';
import { type Callbacks, obey } from './commands.js';
import { Feed } from './feed.js';
import { loadPage } from './page.js';
import { answersOf } from './queries.js';

const MAX_COMMAND_MB = 32;
/** How long a page gets to take its last update. */
const CLOSING_MS = 1_000;

const HEADERS = new Map([
  ['cache-control', 'no-store'],
  ['content-security-policy', "default-src 'none'; frame-ancestors 'none'"],
  ['cross-origin-opener-policy', 'same-origin'],
  ['cross-origin-resource-policy', 'same-origin'],
  ['referrer-policy', 'no-referrer'],
  ['x-content-type-options', 'nosniff'],
]);

export interface Server {
  readonly url: string;
  close(): Promise<void>;
}

export async function serve(runs: Runs, callbacks: Callbacks, port: number): Promise<Server> {
  const token = randomBytes(18).toString('hex');
  const feeds = new Set<Feed>();
  const answers = new Map(Object.entries(answersOf(runs, callbacks)));

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    response.setHeaders(HEADERS);
    const url = new URL(request.url ?? '/', 'http://127.0.0.1');
    const refusal = refusalOf(request, url, token);
    if (refusal) return sendText(response, 403, refusal);

    const answer = request.method === 'GET' && answers.get(url.pathname.slice(1));
    if (answer) return sendJson(response, 200, await answer(url.searchParams.get('q') ?? ''));

    switch (`${request.method} ${url.pathname}`) {
      case 'GET /': {
        const { fork, respond, resume } = callbacks;
        const { html, policy } = await loadPage({
          fork: Boolean(fork),
          respond: Boolean(respond),
          resume: Boolean(resume),
        });
        response.setHeader('content-security-policy', `${policy}; frame-ancestors 'none'`);
        return void response.writeHead(200, { 'content-type': 'text/html; charset=utf-8' }).end(html);
      }
      case 'GET /events': {
        const feed = new Feed(runs, Object.fromEntries(url.searchParams), response);
        feeds.add(feed);
        return void response.on('close', () => feeds.delete(feed));
      }
      case 'POST /commands': {
        const result = await perform(request).catch((thrown): CommandResult => ({ error: toFailure(thrown).message }));
        runs.changed();
        return sendJson(response, result.error === undefined ? 200 : 400, result);
      }
      default:
        return sendText(response, 404, 'There is nothing here.');
    }
  }

  async function perform(request: IncomingMessage): Promise<CommandResult> {
    if (!(Number(request.headers['content-length']) <= MAX_COMMAND_MB * 2 ** 20))
      throw new RangeError(`A command needs a Content-Length of at most ${MAX_COMMAND_MB} MB.`);
    const parsed = v.safeParse(commandSchema, await json(request));
    if (!parsed.success) throw new TypeError(v.summarize(parsed.issues));
    return obey(parsed.output, runs, callbacks);
  }

  const server = createServer((request, response) =>
    route(request, response).catch((thrown) => sendText(response, 500, toFailure(thrown).message)),
  );
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== 'EADDRINUSE') throw cause;
    throw new Error(`The port ${port} is in use. Choose another, or leave it out to get a free one.`, { cause });
  });

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`,
    async close() {
      const sent = Promise.all([...feeds].map((feed) => feed.end()));
      feeds.clear();
      await Promise.race([sent, sleep(CLOSING_MS, undefined, { ref: false })]);
      await new Promise((resolve) => server.close(resolve).closeAllConnections());
    },
  };
}

function sendText(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(`${text}\n`);
}

function sendJson(response: ServerResponse, status: number, value: unknown): void {
  const body = JSON.stringify(value);
  response.writeHead(status, { 'content-type': 'application/json' }).end(body);
}
