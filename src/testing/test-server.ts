import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { type ChatBody, modelRequestOf, protocolOf } from './chat-body.js';
import { Script, type ScriptOptions, type Transcript, type Turns } from './script.js';
import { renderForge, renderTurn, type ScriptedReply, type Turn } from './turn.js';
import { errorResponse, isWireResponse, replyResponse, sendResponse, type WireResponse } from './wire-response.js';

export interface TestServerOptions extends Pick<ScriptOptions, 'forge'> {
  /** Characters in each delta; 16 unless set. */
  readonly chunkSize?: number;
  /** Bytes in each write to the socket, to cut events and characters anywhere. */
  readonly packetBytes?: number;
}

export interface RecordedRequest {
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: ChatBody;
  /** When it arrived, by `performance.now()`. */
  readonly at: number;
  /** Resolves when the response has ended or the client has hung up. */
  readonly closed: Promise<void>;
}

export interface TestServer extends Transcript {
  /** For `openaiModel`, or `--base-url`. */
  readonly baseURL: string;
  readonly requests: readonly RecordedRequest[];
  /** How many connections it has accepted. */
  readonly connections: number;
  close(): Promise<void>;
}

/**
 * Starts an OpenAI-compatible server on a free loopback port. It plays a script, in the protocol of each request, and
 * counts four characters as a token. A request names no loop, so a function must tell loops apart by its `messages`.
 */
export async function startTestServer(
  turns: Turns<Turn | WireResponse> = [],
  { forge, chunkSize = 16, packetBytes }: TestServerOptions = {},
): Promise<TestServer> {
  const script = new Script(turns, { forge });
  const requests: RecordedRequest[] = [];
  let turnCount = 0;
  let connections = 0;

  async function respond(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { url = '', headers, method } = incoming;
    if (method !== 'POST' || !/\/chat\/completions(\?|$)/.test(url)) {
      response.writeHead(404).end(`No such endpoint: ${method} ${url}`);
      return;
    }
    const hangUp = new AbortController();
    const closed = once(response, 'close').then(() => hangUp.abort());
    const body = (await json(incoming)) as ChatBody;
    const serial = requests.push({ url, headers, body, at: performance.now(), closed });
    const request = modelRequestOf(body, turnCount + 1, hangUp.signal);
    if (request.purpose.kind === 'turn') turnCount += 1;
    const protocol = protocolOf(body);
    const promptLength = body.stream_options ? JSON.stringify([body.messages, body.tools]).length : undefined;
    const framed = (reply: ScriptedReply): WireResponse => replyResponse(reply, { chunkSize, serial, promptLength });
    const wire = await script
      .answer(request, {
        turn: (turn) => (isWireResponse(turn) ? turn : framed(renderTurn(turn, protocol, request))),
        forge: (name, reply) => framed(renderForge(name, reply, protocol, request)),
      })
      .catch(errorResponse);
    await sendResponse(response, wire, { nonce: request.nonce, packetBytes });
  }

  const server = createServer((incoming, response) => {
    respond(incoming, response).catch((error) => {
      if (response.headersSent) response.destroy();
      else response.writeHead(400).end(`Not a chat completion request: ${error}`);
    });
  });
  server.on('connection', () => {
    connections += 1;
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    get connections(): number {
      return connections;
    },
    get prompts(): readonly string[] {
      return script.prompts;
    },
    forgePrompts: (name) => script.forgePrompts(name),
    assertDone: () => script.assertDone(),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
