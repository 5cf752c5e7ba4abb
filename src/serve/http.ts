// Reads the bodies of requests, and builds refusals.

/** A request that is turned down. Its message is fit for the browser. */
export class Refusal extends Error {
  readonly status: number;
  readonly #headers: Record<string, string>;

  constructor(status: number, message: string, headers: Record<string, string> = {}) {
    super(message);
    this.status = status;
    this.#headers = headers;
  }

  get response(): Response {
    return jsonResponse({ message: this.message }, this.status, this.#headers);
  }
}

export function jsonResponse(body: unknown, status = 200, headers: Record<string, string> = {}): Response {
  return Response.json(body, { status, headers: { 'cache-control': 'no-store', ...headers } });
}

export function wrongMethod(allowed: readonly string[]): Refusal {
  return new Refusal(405, `Use ${allowed.join(' or ')}.`, { allow: allowed.join(', ') });
}

export function hasType(request: Request, type: string): boolean {
  return request.headers.get('content-type')?.split(';')[0]?.trim().toLowerCase() === type;
}

export async function readJson(request: Request, what: string, maxBytes: number): Promise<unknown> {
  // Requiring this type stops forged requests: another site's page can send the user's cookies, but not this type,
  // unless CORS allows it.
  if (!hasType(request, 'application/json')) throw new Refusal(415, 'Send the body as application/json.');
  return (await readLimitedBody(request, what, maxBytes)).json().catch(() => {
    throw new Refusal(400, 'The body is not JSON.');
  });
}

export async function readForm(request: Request, what: string, maxBytes: number): Promise<FormData> {
  return (await readLimitedBody(request, what, maxBytes)).formData().catch(() => {
    throw new Refusal(400, 'The body is not a multipart form.');
  });
}

export function tooLarge(what: string, maxBytes: number): Refusal {
  const size = maxBytes % 2 ** 20 === 0 ? `${maxBytes / 2 ** 20} MiB` : `${Math.floor(maxBytes / 1024)} KiB`;
  return new Refusal(413, `${what} may have up to ${size}.`);
}

async function readLimitedBody({ body, headers }: Request, what: string, maxBytes: number): Promise<Response> {
  if (Number(headers.get('content-length')) > maxBytes) throw tooLarge(what, maxBytes);
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let bytes = 0;
  const write = (chunk: Uint8Array<ArrayBuffer>): void => {
    bytes += chunk.byteLength;
    if (bytes > maxBytes) throw tooLarge(what, maxBytes);
    chunks.push(chunk);
  };
  // Cancelling the body would close the connection, and the refusal would never arrive.
  await body?.pipeTo(new WritableStream({ write }), { preventCancel: true }).catch((thrown: unknown) => {
    throw thrown instanceof Refusal ? thrown : new Refusal(400, 'The body was cut off.');
  });
  return new Response(new Blob(chunks), { headers: { 'content-type': headers.get('content-type') ?? '' } });
}
