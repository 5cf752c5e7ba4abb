import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { type ChatBody, detectProtocol, toModelRequest } from './chat-body.js';
import { Script, type ScriptOptions, type Transcript, type Turns } from './script.js';
import { renderForge, renderTurn, type ScriptedReply, type Turn } from './turn.js';
import {
  buildErrorResponse,
  buildReplyResponse,
  isWireResponse,
  sendResponse,
  type WireResponse,
} from './wire-response.js';

/** Options for `startTestServer`. */
export interface TestServerOptions extends Pick<ScriptOptions, 'forge'> {
  /** How many characters each streamed delta has. Defaults to 16. */
  readonly chunkSize?: number;
  /**
   * How many bytes each write to the socket has. A small number tests a client against events and characters that are
   * cut in two. Defaults to the whole response.
   */
  readonly packetBytes?: number;
}

/** One request that the test server has received. */
export interface RecordedRequest {
  /** The request's path and query. */
  readonly url: string;
  /** The request's headers, by their names in lower case. */
  readonly headers: IncomingHttpHeaders;
  /** The request's body, parsed from JSON. */
  readonly body: ChatBody;
  /** When the request arrived, by `performance.now()`. */
  readonly at: number;
  /** Resolves when the response has ended or the client has hung up. */
  readonly closed: Promise<void>;
}

/** A running server that plays a script, and records what it was asked. */
export interface TestServer extends Transcript {
  /** The URL to pass as the `baseURL` of `openaiModel`, or as `--base-url` on the command line. */
  readonly baseURL: string;
  /** Every request for a chat completion so far, in order, forge calls included. */
  readonly requests: readonly RecordedRequest[];
  /** How many connections the server has accepted. */
  readonly connections: number;
  /** Stops the server, and closes its open connections. */
  close(): Promise<void>;
}

/**
 * Starts an OpenAI-compatible server on a free loopback port, to test your server, the command line or retries. It
 * plays the same scripts as `scriptedModel`, in the protocol of each request. A turn may also be a raw HTTP response.
 *
 * It counts four characters as a token. A request names no loop, so a function in the script has to tell loops apart by
 * the request's `messages`.
 *
 * @example
 * ```ts
 * import { openaiModel } from 'loopchart/openai';
 * import { startTestServer } from 'loopchart/testing';
 *
 * const server = await startTestServer([{ status: 429, headers: { 'retry-after': '1' } }, { answer: 'Hello.' }]);
 * const model = openaiModel({ model: 'test', baseURL: server.baseURL });
 * // Run your code with this model, and then:
 * server.assertDone();
 * await server.close();
 * ```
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
    const request = toModelRequest(body, turnCount + 1, hangUp.signal);
    if (request.purpose.kind === 'turn') turnCount += 1;
    const protocol = detectProtocol(body);
    const promptLength = body.stream_options ? JSON.stringify([body.messages, body.tools]).length : undefined;
    const framed = (reply: ScriptedReply): WireResponse =>
      buildReplyResponse(reply, { chunkSize, serial, promptLength });
    const wire = await script
      .answer(request, {
        turn: (turn) => (isWireResponse(turn) ? turn : framed(renderTurn(turn, protocol, request))),
        forge: (name, reply) => framed(renderForge(name, reply, protocol, request)),
      })
      .catch(buildErrorResponse);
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
