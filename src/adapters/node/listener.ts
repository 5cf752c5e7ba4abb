import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { ReadableStream as NodeReadableStream } from 'node:stream/web';

/** Middleware that reads a body, such as `express.json()`, leaves it in one of these. */
type Incoming = IncomingMessage & { readonly body?: unknown; readonly rawBody?: unknown };

const JSON_TYPE = /^[^;]*[/+]json\s*(?:;|$)/i;
/** These describe the bytes as they were sent, and not the body that middleware has decoded. */
const WIRE_HEADERS = ['content-length', 'content-encoding', 'transfer-encoding'];
const BODY_IS_GONE =
  "Middleware has read this request's body, and left no copy that nodeListener can use. Mount the listener before it.";

/**
 * Turns a function from a `Request` to a `Response`, such as that of `createHandler`, into a listener for
 * `http.createServer` or a route of Express.
 *
 * In Express, mount it before `express.json()` if users send files, since that has a limit of 100 kB.
 *
 * @example
 * ```ts
 * import { createServer } from 'node:http';
 * import { nodeListener } from 'loopchart/node';
 * import type { Handler } from 'loopchart/server';
 *
 * declare const handle: Handler;
 *
 * createServer(nodeListener(handle)).listen(3000);
 * ```
 */
export function nodeListener(
  handle: (request: Request) => Response | Promise<Response>,
): (incoming: IncomingMessage, outgoing: ServerResponse) => void {
  async function answer(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const request = toRequest(incoming);
    const response = request instanceof Response ? request : await handle(request);
    outgoing.writeHead(response.status, [...response.headers].flat());
    // A client that has gone ends the pipeline, which cancels the body.
    await pipeline(response.body ? Readable.fromWeb(response.body as NodeReadableStream) : [], outgoing).catch(
      () => {},
    );
    // Many clients read a refusal only once they have sent all of their body.
    incoming.removeAllListeners('data').resume();
  }
  return (incoming, outgoing) =>
    void answer(incoming, outgoing).catch((thrown: unknown) => {
      console.error(thrown);
      outgoing.writeHead(500).end();
    });
}

/** Returns a refusal if the request's body is gone, or if it is malformed, for example in its Host header. */
function toRequest(incoming: Incoming): Request | Response {
  const { method, url, headers } = incoming;
  const hasBody = method !== 'GET' && method !== 'HEAD';
  const wasRead = hasBody && (incoming.readableDidRead || incoming.readableEnded);
  const body = wasRead ? rebuildBody(incoming) : hasBody ? Readable.toWeb(incoming) : null;
  if (body === undefined) return Response.json({ message: BODY_IS_GONE }, { status: 500 });

  const fields = Object.entries(headers).flatMap(([name, value = []]) =>
    wasRead && WIRE_HEADERS.includes(name) ? [] : [value].flat().map((one): [string, string] => [name, one]),
  );
  try {
    const { origin } = new URL(`http://${headers.host ?? 'localhost'}`);
    return new Request(origin + url, { method, headers: fields, body, duplex: 'half' } as RequestInit);
  } catch {
    return Response.json({ message: "The request's method, host, path or a header is not valid." }, { status: 400 });
  }
}

/** Returns undefined if what was read can't be put together again, such as a form whose files went elsewhere. */
function rebuildBody({ rawBody, body, headers, readableDidRead }: Incoming): Uint8Array | undefined {
  if (!readableDidRead) return new Uint8Array();
  const kept = rawBody ?? body;
  if (kept instanceof Uint8Array) return kept;
  if (typeof kept === 'string') return Buffer.from(kept);
  const isJson = kept !== undefined && JSON_TYPE.test(headers['content-type'] ?? '');
  return isJson ? Buffer.from(JSON.stringify(kept)) : undefined;
}
