import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { ReadableStream as NodeReadableStream } from 'node:stream/web';

/** A web-standard handler as a listener for `http.createServer`. */
export function nodeListener(
  handle: (request: Request) => Response | Promise<Response>,
): (incoming: IncomingMessage, outgoing: ServerResponse) => void {
  async function answer(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const request = requestOf(incoming);
    const response = request ? await handle(request) : new Response(null, { status: 400 });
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

/** Nothing for what a `Request` can't hold, such as a host that is none. */
function requestOf(incoming: IncomingMessage): Request | undefined {
  const { method, url, headers } = incoming;
  const fields = Object.entries(headers).flatMap(([name, value = []]) =>
    [value].flat().map((one): [string, string] => [name, one]),
  );
  const body = method === 'GET' || method === 'HEAD' ? undefined : (Readable.toWeb(incoming) as ReadableStream);
  try {
    const { origin } = new URL(`http://${headers.host ?? 'localhost'}`);
    return new Request(origin + url, { method, headers: fields, body, duplex: 'half' } as RequestInit);
  } catch {
    return undefined;
  }
}
