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
  const decoder = new TextDecoder();
  const pieces = (await readLimitedBody(request, what, maxBytes)).map((chunk) =>
    decoder.decode(chunk, { stream: true }),
  );
  try {
    return JSON.parse(pieces.join('') + decoder.decode());
  } catch {
    throw new Refusal(400, 'The body is not JSON.');
  }
}

export async function readForm(request: Request, what: string, maxBytes: number): Promise<FormData> {
  const body = new Blob(await readLimitedBody(request, what, maxBytes));
  const headers = { 'content-type': request.headers.get('content-type') ?? '' };
  return new Response(body, { headers }).formData().catch(() => {
    throw new Refusal(400, 'The body is not a multipart form.');
  });
}

/** The size of a text in UTF-8. */
export function countBytes(text: string): number {
  return new TextEncoder().encode(text).length;
}

export function tooLarge(what: string, maxBytes: number): Refusal {
  const size = maxBytes % 2 ** 20 === 0 ? `${maxBytes / 2 ** 20} MiB` : `${Math.floor(maxBytes / 1024)} KiB`;
  return new Refusal(413, `${what} may have up to ${size}.`);
}

async function readLimitedBody(
  { body, headers }: Request,
  what: string,
  maxBytes: number,
): Promise<Uint8Array<ArrayBuffer>[]> {
  if (Number(headers.get('content-length')) > maxBytes) throw tooLarge(what, maxBytes);
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let bytes = 0;
  let reader: ReadableStreamDefaultReader<Uint8Array<ArrayBuffer>> | undefined;
  try {
    reader = body?.getReader();
    for (let chunk = (await reader?.read())?.value; chunk; chunk = (await reader?.read())?.value) {
      bytes += chunk.byteLength;
      if (bytes > maxBytes) throw tooLarge(what, maxBytes);
      chunks.push(chunk);
    }
    return chunks;
  } catch (thrown) {
    throw thrown instanceof Refusal ? thrown : new Refusal(400, 'The body was cut off.');
  } finally {
    // Cancelling the body would close the connection, and the refusal would never arrive.
    reader?.releaseLock();
  }
}
