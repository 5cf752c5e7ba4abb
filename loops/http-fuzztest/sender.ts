// The one way to the network. Each request, a redirect too, passes the allowed origins, the cap and the rate here.
import { maskSecrets } from 'loopchart';
import { headerOf } from '../shared/http/message.js';
import { allowedOrigins, type Options } from './options.js';
import { asTarget, checkRequest, type HttpRequest, withHeader } from './request/request.js';
import { type HttpResponse, transmit } from './transport.js';

const MAX_REDIRECTS = 3;
const REDIRECTS = [301, 302, 303, 307, 308];

export interface Meter {
  /** Requests counted against the cap. */
  readonly used: number;
  /** When the last one ended. */
  readonly lastAt: number;
}

export interface Exchange {
  /** The last one. */
  readonly response: HttpResponse;
  /** Those before it, each a redirect that was followed. */
  readonly hops: readonly HttpResponse[];
  /** Why the last one, a redirect, was not followed. */
  readonly notFollowed: string;
}

/** The most that so many requests can come to, with their redirects. */
export function mostRequests(count: number): number {
  return count * (1 + MAX_REDIRECTS);
}

export class Sender {
  meter: Meter;
  readonly #options: Options;
  readonly #signal: AbortSignal;

  constructor(meter: Meter, options: Options, signal: AbortSignal) {
    this.meter = meter;
    this.#options = options;
    this.#signal = signal;
  }

  get left(): number {
    return this.#options.maxRequests - this.meter.used;
  }

  async send(request: HttpRequest, hops: readonly HttpResponse[] = []): Promise<Exchange> {
    const refusal = this.#refusal(request.origin);
    if (refusal) throw new Error(`Not sent: ${refusal}.`);
    const response = await this.#transmit(checkRequest(request));
    const location = REDIRECTS.includes(response.status) ? headerOf(response.headers, 'location') : undefined;
    if (location === undefined) return { response, hops, notFollowed: '' };

    const base = request.origin + request.target;
    if (!URL.canParse(location, base)) return { response, hops, notFollowed: 'it is not a URL' };
    const url = new URL(location, base);
    // Not `url.origin`, which for a blob: URL is that of the URL inside it.
    const notFollowed =
      this.#refusal(`${url.protocol}//${url.host}`) ?? (hops.length < MAX_REDIRECTS ? '' : 'too many redirects');
    if (notFollowed) return { response, hops, notFollowed };
    return this.send(redirected(request, response.status, url), [...hops, response]);
  }

  #refusal(origin: string): string | undefined {
    if (!allowedOrigins(this.#options).includes(origin)) return 'its origin is not allowed';
    return this.left > 0 ? undefined : 'the request cap is reached';
  }

  async #transmit(request: HttpRequest): Promise<HttpResponse> {
    const gap = 1000 / this.#options.rate;
    // No longer than the gap, whatever the clock of the process that sent the last one said.
    await pause(Math.min(gap, this.meter.lastAt + gap - Date.now()), this.#signal);
    const response = await transmit(request, this.#options.requestTimeoutMs, this.#signal);
    this.meter = { used: this.meter.used + 1, lastAt: Date.now() };
    return response;
  }
}

/** As a browser would, which also keeps credentials from another origin. */
function redirected(request: HttpRequest, status: number, url: URL): HttpRequest {
  let next = { ...request, origin: url.origin, target: asTarget(url.pathname + url.search) };
  if (status === 303 ? request.method !== 'HEAD' : status < 303 && request.method === 'POST') {
    next = withHeader({ ...next, method: 'GET', body: '' }, 'Content-Type', undefined);
  }
  if (url.origin === request.origin) return next;
  const headers = next.headers.filter(([name, value]) => maskSecrets(`${name}: ${value}`) === `${name}: ${value}`);
  return withHeader({ ...next, headers }, 'Host', url.host);
}

function pause(ms: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal.reason);
    };
    // A timer may fire a millisecond early.
    const timer = setTimeout(
      () => {
        signal.removeEventListener('abort', abort);
        resolve();
      },
      Math.max(0, Math.ceil(ms) + 1),
    );
    signal.addEventListener('abort', abort, { once: true });
  });
}
