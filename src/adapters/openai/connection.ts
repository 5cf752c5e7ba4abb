import OpenAI, { type APIError } from 'openai';
import type { Json } from '../../../machines/json.js';
import { MAX_TIMER_MS } from '../../define/checks.js';
import type { ServerAddress } from '../../define/model.js';
import { serverAddress } from '../provider/facts.js';
import { connectionFailure, Failure, lineOf, reportedFailure, retryAfterMs } from '../provider/failure.js';

interface SendOptions {
  signal: AbortSignal;
  maxRetries: number;
  headers: Record<string, string> | undefined;
  fetchOptions: { redirect: 'error' | 'manual'; window: null };
}

interface Endpoint {
  create(body: never, options: SendOptions): { asResponse(): Promise<Response> };
}

/** Chat completions, or the Responses API. */
export type Api = 'chat' | 'responses';

/** What is used of an `OpenAI` or `AzureOpenAI` client, so that one from any version of the SDK fits. */
export interface ChatClient {
  readonly baseURL: string;
  readonly apiKey: string | null;
  readonly chat: { readonly completions: Endpoint };
  readonly responses?: Endpoint;
}

export interface ConnectionOptions {
  /** `OPENAI_BASE_URL` unless set, else OpenAI's. */
  readonly baseURL?: string;
  /** `OPENAI_API_KEY` unless set, but only for the server at `OPENAI_BASE_URL`, else OpenAI's. */
  readonly apiKey?: string;
  /** Your own SDK client, for Azure, a proxy or extra headers. */
  readonly client?: ChatClient;
}

export interface Connection {
  readonly server: ServerAddress;
  /** Rejects with a `Failure`, or with the signal's reason. */
  send(api: Api, body: object, signal: AbortSignal): Promise<Response>;
  /** A failure as one short line, with no key in it. */
  explain(model: string, failure: Failure): string;
}

const openaiURL = 'https://api.openai.com/v1';
const hungUp = /other side closed|ECONNRESET|EPIPE/;

// A redirect could carry a key to another host. With these settings, fetch also skips copying the request's body.
// Cloudflare Workers accept only `manual`.
const isWorker = globalThis.navigator?.userAgent === 'Cloudflare-Workers';
const fetchOptions: SendOptions['fetchOptions'] = { redirect: isWorker ? 'manual' : 'error', window: null };

export function connect(options: ConnectionOptions): Connection {
  const { client, hasKey } = options.client ? { client: options.client, hasKey: true } : createClient(options);
  const { host } = new URL(client.baseURL);
  // llama.cpp promises to keep a connection open, then closes it after each stream, under the next request.
  // Only it is asked to close: on Node 24, one closed connection makes fetch reconnect for each request that follows at once.
  let keepsConnections = true;
  let answeredLast = true;
  return {
    server: serverAddress(client.baseURL),
    async send(api, body, signal): Promise<Response> {
      const endpoint = api === 'chat' ? client.chat.completions : client.responses;
      if (!endpoint)
        throw new Failure('This model needs the Responses API, which the client lacks.', { kind: 'fatal' });
      const mayBeStale = answeredLast;
      const headers = keepsConnections ? undefined : { connection: 'close' };
      try {
        const sent = endpoint.create(body as never, { signal, maxRetries: 0, headers, fetchOptions });
        const response = await sent.asResponse();
        answeredLast = true;
        if (response.headers.get('server') === 'llama.cpp') keepsConnections = false;
        return response;
      } catch (error) {
        signal.throwIfAborted();
        const failure = failureOf(error);
        answeredLast = failure.facts.status !== undefined;
        // A kept connection that the server has dropped is no outage, so the first such failure needs no wait.
        if (!mayBeStale || answeredLast || !hungUp.test(failure.message)) throw failure;
        throw new Failure(failure.message, { kind: 'transient', retryAfterMs: 0 });
      }
    },
    explain: (model, failure) =>
      `${model} at ${host}: ${lineOf(failure, hasKey ? client.apiKey : null)}${hintFor(failure.facts.status, hasKey)}`,
  };
}

function hintFor(status: number | undefined, hasKey: boolean): string {
  if (status === 404 || status === 405) return " (Check the model's name and the base URL, which usually ends in /v1.)";
  if ((status === 401 || status === 403) && !hasKey) {
    return ' (No key was sent. Pass apiKey, or set OPENAI_API_KEY, with OPENAI_BASE_URL unless the server is OpenAI.)';
  }
  return '';
}

/** An error of the SDK, told by its shape since a user's client may be of another version. */
function failureOf(thrown: unknown): Failure {
  if (!(thrown instanceof Error && 'status' in thrown)) return new Failure(String(thrown), { kind: 'fatal' });
  const { status, error, headers, message } = thrown as Error & { status?: number; error?: Json; headers?: Headers };
  if (status === undefined) return connectionFailure(thrown);
  const body = error ?? message.replace(/^\d+ (status code )?/, '');
  return reportedFailure(body, { kind: 'fatal', status, retryAfterMs: headers && retryAfterMs(headers) });
}

class Client extends OpenAI {
  /** The SDK drops an error body that has no `error` field, and those of vLLM, Mistral and Gemini have none. */
  protected override makeStatusError(
    status: number,
    body: object,
    message: string | undefined,
    headers: Headers,
  ): APIError {
    return super.makeStatusError(status, { error: body }, message, headers);
  }
}

function createClient(options: ConnectionOptions): { client: ChatClient; hasKey: boolean } {
  const environmentURL = setting('OPENAI_BASE_URL') ?? openaiURL;
  const url = parseBaseURL(options.baseURL ?? environmentURL);
  // The environment's credentials belong to the environment's server.
  const ownsEnvironment = URL.canParse(environmentURL) && new URL(environmentURL).origin === url.origin;
  const key = options.apiKey?.trim() ?? (ownsEnvironment ? setting('OPENAI_API_KEY') : undefined);
  if (key && /[^ -~]/.test(key))
    throw new TypeError("openaiModel: the API key has a character that a header can't hold.");
  const withheld = [...(key ? [] : ['authorization']), ...(ownsEnvironment ? [] : environmentHeaders())];
  const client = new Client({
    baseURL: url.href,
    // The SDK insists on a key, though its header can be left out.
    apiKey: key || 'unused',
    dangerouslyAllowBrowser: !key,
    defaultHeaders: {
      ...Object.fromEntries(withheld.map((name) => [name, null])),
      ...(key && { authorization: `Bearer ${key}` }),
    },
    timeout: MAX_TIMER_MS,
  });
  return { client, hasKey: Boolean(key) };
}

/** The headers that the SDK fills from the environment. */
function environmentHeaders(): string[] {
  const custom = setting('OPENAI_CUSTOM_HEADERS')?.match(/^[^:\n]+(?=:)/gm) ?? [];
  return ['openai-organization', 'openai-project', ...custom.map((name) => name.trim().toLowerCase())];
}

function parseBaseURL(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new TypeError(
      'openaiModel: the base URL must start with http:// or https://, as in http://127.0.0.1:8080/v1.',
    );
  }
  if (url.username || url.password || url.search || url.hash) {
    throw new TypeError(
      'openaiModel: the base URL can\'t hold a password or a query. Use "apiKey", or pass a "client".',
    );
  }
  return url;
}

function setting(name: string): string | undefined {
  return globalThis.process?.env[name]?.trim() || undefined;
}
