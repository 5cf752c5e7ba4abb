import type { IncomingMessage } from 'node:http';
import { PassThrough } from 'node:stream';
import decompressResponse from 'decompress-response';
import { onAbort } from '../../define/abort.js';
import type { ResponseBody } from '../openai/transport.js';
import { parseJson } from '../provider/facts.js';
import { connectionFailure, parseFailure, parseRetryAfter } from '../provider/failure.js';

/** The part of undici's `Dispatcher` that Node's `fetch` uses too. */
export interface Dispatcher {
  dispatch(request: object, handler: IncomingResponse): unknown;
}

const STREAMING = { stream: true };
const REDIRECTS = [301, 302, 303, 307, 308];
const WAIT_HEADERS = ['retry-after', 'retry-after-ms'];
const LONGEST_ERROR_BODY = 1024 * 1024;

/**
 * Receives one response. undici calls the `on…` methods, and each `read` returns all the text that has arrived since
 * the last.
 */
export class IncomingResponse implements ResponseBody {
  #status = 0;
  /** The headers as a flat list, in which each name is followed by its value. */
  #headers: readonly Buffer[] = [];
  #chunks: Buffer[] = [];
  readonly #decoder = new TextDecoder();
  /** Set for a server that compresses though it was asked not to. */
  #decompressor: PassThrough | undefined;
  #end: { readonly error?: unknown } | undefined;
  #abort: (() => void) | undefined;
  #wake: (() => void) | undefined;

  /** Sends the request, and resolves once a good status has come. */
  static async to(dispatcher: Dispatcher, signal: AbortSignal, request: object): Promise<ResponseBody> {
    const response = new IncomingResponse();
    const stopListening = onAbort(signal, () => response.cancel());
    try {
      dispatcher.dispatch(request, response);
      while (response.#status === 0 && !response.#end) await response.#waitForChange();
      if (response.#status === 0) throw connectionFailure(response.#end?.error);
      if (response.#status < 300) return response;
      throw await response.#readFailure();
    } finally {
      stopListening();
    }
  }

  get server(): string | null {
    return this.#findHeader('server');
  }

  async read(): Promise<string | undefined> {
    while (this.#chunks.length === 0) {
      if (this.#end?.error) throw this.#end.error;
      if (this.#end) return undefined;
      await this.#waitForChange();
    }
    return this.takeArrived();
  }

  takeArrived(): string {
    const chunks = this.#chunks.splice(0);
    return this.#decoder.decode(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks), STREAMING);
  }

  get isComplete(): boolean {
    return this.#end !== undefined;
  }

  cancel(): void {
    this.#chunks = [];
    this.#finish();
    this.#decompressor?.destroy();
    this.#abort?.();
  }

  onConnect(abort: () => void): void {
    if (this.#end) abort();
    else this.#abort = abort;
  }

  onHeaders(status: number, headers: readonly Buffer[]): boolean {
    if (status < 200) return true;
    this.#status = status;
    this.#headers = headers;
    const encoding = this.#findHeader('content-encoding');
    if (encoding) {
      // The library expects a response of Node's own HTTP client. It drops the rest of one that closes while `complete`
      // is false.
      const asNodes = { headers: { 'content-encoding': encoding }, complete: true };
      this.#decompressor = Object.assign(new PassThrough(), asNodes);
      decompressResponse(this.#decompressor as unknown as IncomingMessage)
        .on('data', (chunk) => this.#receive(chunk))
        .on('end', () => this.#finish())
        .on('error', (error) => this.#finish(error));
    }
    this.#noteChange();
    return true;
  }

  onData(chunk: Buffer): boolean {
    if (this.#decompressor) this.#decompressor.write(chunk);
    else this.#receive(chunk);
    return true;
  }

  onComplete(): void {
    this.#abort = undefined;
    if (this.#decompressor) this.#decompressor.end();
    else this.#finish();
  }

  onError(error: unknown): void {
    this.#abort = undefined;
    this.#finish(error);
  }

  #receive(chunk: Buffer): void {
    if (!this.#end) this.#chunks.push(chunk);
    this.#noteChange();
  }

  #finish(error?: unknown): void {
    this.#end ??= { error };
    this.#noteChange();
  }

  /** Wakes the reader once. Node reports every further call of a promise's `resolve`, and that is slow. */
  #noteChange(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  #waitForChange(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  #findHeader(name: string): string | null {
    const at = this.#headers.findIndex(
      (key, index) => index % 2 === 0 && key.length === name.length && key.toString().toLowerCase() === name,
    );
    return at < 0 ? null : (this.#headers[at + 1] as Buffer).toString('latin1');
  }

  async #readFailure(): Promise<Error> {
    const status = this.#status;
    let text = '';
    while (!REDIRECTS.includes(status) && text.length < LONGEST_ERROR_BODY) {
      const more = await this.read().catch(() => undefined);
      if (more === undefined) break;
      text += more;
    }
    this.cancel();
    // A redirect isn't followed, since that could carry a key to another host.
    if (REDIRECTS.includes(status)) return connectionFailure('redirect');
    const wait = parseRetryAfter(new Headers(WAIT_HEADERS.map((name) => [name, this.#findHeader(name) ?? ''])));
    return parseFailure(parseJson(text) ?? (text || '(no body)'), { kind: 'fatal', status, retryAfterMs: wait });
  }
}
