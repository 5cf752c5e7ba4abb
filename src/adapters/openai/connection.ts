import { postTo } from '#transport';
import type { ServerAddress } from '../../define/model.js';
import { parseServerAddress } from '../provider/facts.js';
import { Failure, formatFailure } from '../provider/failure.js';
import { type ChatClient, postThrough } from './client.js';
import type { Api, ResponseBody, Target } from './transport.js';

/** The options of `openaiModel` that say how to reach the server. */
export interface ConnectionOptions {
  /**
   * The part of the server's URL before `/chat/completions`, such as `http://127.0.0.1:8080/v1`. Defaults to
   * `OPENAI_BASE_URL`, or else to OpenAI's. It can't hold a password or a query, and redirects are not followed.
   */
  readonly baseURL?: string;
  /**
   * The key to send to the server. It is removed from any error that quotes it.
   *
   * Defaults to `OPENAI_API_KEY`, but only for the server at `OPENAI_BASE_URL`, or for OpenAI if that is unset. So if
   * you name another server in `baseURL`, pass its key too. The same rule holds for `OPENAI_ORG_ID`,
   * `OPENAI_PROJECT_ID` and `OPENAI_CUSTOM_HEADERS`.
   */
  readonly apiKey?: string;
  /**
   * Your own `OpenAI` or `AzureOpenAI` client, in place of `baseURL` and `apiKey`. On Azure, use one for a dated API
   * version or for Entra ID.
   *
   * A client uses `fetch`. Under Node, that gives up after 5 minutes of silence, unless its dispatcher has a longer
   * `headersTimeout` and `bodyTimeout`.
   */
  readonly client?: ChatClient;
}

export interface Connection {
  readonly server: ServerAddress;
  /** Rejects with a `Failure`, or with the signal's reason. */
  send(api: Api, body: object, signal: AbortSignal): Promise<ResponseBody>;
  /** A failure as one short line, with no key in it. */
  explain(model: string, failure: Failure): string;
}

const openaiURL = 'https://api.openai.com/v1';
const hungUp = /other side closed|ECONNRESET|EPIPE/;

export function connect(options: ConnectionOptions): Connection {
  const { client } = options;
  const target = client ?? resolveTarget(options);
  const post = client ? postThrough(client) : postTo(target as Target);
  const hasKey = Boolean(client ?? target.apiKey);
  const { host } = new URL(target.baseURL);
  // llama.cpp offers to keep a connection open, but closes it after each stream, which can break the next request. So
  // it is sent `connection: close`. Other servers aren't, since on Node 24 one closed connection makes fetch reconnect
  // for each request that follows at once.
  let keepsConnections = true;
  let answeredLast = true;
  return {
    server: parseServerAddress(target.baseURL),
    async send(api, body, signal): Promise<ResponseBody> {
      const mayBeStale = answeredLast;
      const headers = keepsConnections ? undefined : { connection: 'close' };
      try {
        const response = await post(api, body, signal, headers);
        answeredLast = true;
        if (response.server === 'llama.cpp') keepsConnections = false;
        return response;
      } catch (error) {
        signal.throwIfAborted();
        const failure = error instanceof Failure ? error : new Failure(String(error), { kind: 'fatal' });
        answeredLast = failure.facts.status !== undefined;
        // The server may only have dropped an idle connection, so the first such failure is retried with no wait.
        if (!mayBeStale || answeredLast || !hungUp.test(failure.message)) throw failure;
        throw new Failure(failure.message, { kind: 'transient', retryAfterMs: 0 });
      }
    },
    explain: (model, failure) =>
      `${model} at ${host}: ${formatFailure(failure, target.apiKey)}${hintFor(failure.facts.status, hasKey)}`,
  };
}

function hintFor(status: number | undefined, hasKey: boolean): string {
  if (status === 404 || status === 405) return " (Check the model's name and the base URL, which usually ends in /v1.)";
  if ((status === 401 || status === 403) && !hasKey) {
    return ' (No key was sent. Pass apiKey, or set OPENAI_API_KEY, with OPENAI_BASE_URL unless the server is OpenAI.)';
  }
  return '';
}

function resolveTarget(options: ConnectionOptions): Target {
  const environmentURL = readEnvironment('OPENAI_BASE_URL') ?? openaiURL;
  const url = parseBaseURL(options.baseURL ?? environmentURL);
  // Credentials from the environment are sent only to the server that the environment names.
  const ownsEnvironment = URL.canParse(environmentURL) && new URL(environmentURL).origin === url.origin;
  const key = options.apiKey?.trim() ?? (ownsEnvironment ? readEnvironment('OPENAI_API_KEY') : undefined);
  if (key && /[^ -~]/.test(key))
    throw new TypeError("openaiModel: the API key has a character that a header can't hold.");
  const headers = Object.fromEntries(
    readEnvironmentHeaders().map(([name, value]) => [name, (ownsEnvironment && value) || null]),
  );
  return { baseURL: url.href, apiKey: key, headers: { ...headers, authorization: key ? `Bearer ${key}` : null } };
}

/** The headers that the SDK fills from the environment. */
function readEnvironmentHeaders(): [name: string, value: string | undefined][] {
  const custom = [...(readEnvironment('OPENAI_CUSTOM_HEADERS') ?? '').matchAll(/^([^:\n]+):(.*)/gm)];
  return [
    ['openai-organization', readEnvironment('OPENAI_ORG_ID')],
    ['openai-project', readEnvironment('OPENAI_PROJECT_ID')],
    ...custom.map(([, name = '', value = '']): [string, string] => [name.trim().toLowerCase(), value.trim()]),
  ];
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

function readEnvironment(name: string): string | undefined {
  return globalThis.process?.env[name]?.trim() || undefined;
}
