// Sends requests through a client of the `openai` package, and so through that client's `fetch`.
import type { Json } from '../../../machines/json.js';
import { connectionFailure, Failure, parseFailure, parseRetryAfter } from '../provider/failure.js';
import type { Post, ResponseBody } from './transport.js';

interface RequestOptions {
  signal: AbortSignal;
  maxRetries: number;
  headers: Record<string, string> | undefined;
  fetchOptions: { redirect: 'error' | 'manual'; window: null };
}

interface Endpoint {
  create(body: never, options: RequestOptions): { asResponse(): Promise<Response> };
}

/**
 * An `OpenAI` or `AzureOpenAI` client. Only the members that loopchart uses are listed, so that a client from any
 * version of the `openai` package fits.
 */
export interface ChatClient {
  /** The server's address. Its host decides the default protocol, and is named in errors. */
  readonly baseURL: string;
  /** The client's key, which is removed from any error that quotes it. */
  readonly apiKey: string | null;
  /** Sends requests for chat completions. */
  readonly chat: { readonly completions: Endpoint };
  /** Sends requests to the Responses API. Without it, a model that needs that API fails. */
  readonly responses?: Endpoint;
}

// A redirect could carry a key to another host. With these settings, fetch also skips copying the request's body.
// Cloudflare Workers accept only `manual`.
const isWorker = globalThis.navigator?.userAgent === 'Cloudflare-Workers';
const fetchOptions: RequestOptions['fetchOptions'] = { redirect: isWorker ? 'manual' : 'error', window: null };
const streaming = { stream: true };

export function postThrough(client: ChatClient): Post {
  return async (api, body, signal, headers) => {
    const endpoint = api === 'chat' ? client.chat.completions : client.responses;
    if (!endpoint) throw new Failure('This model needs the Responses API, which the client lacks.', { kind: 'fatal' });
    try {
      return wrapBody(
        await endpoint.create(body as never, { signal, maxRetries: 0, headers, fetchOptions }).asResponse(),
      );
    } catch (thrown) {
      throw toProviderFailure(thrown);
    }
  };
}

function wrapBody({ body, headers }: Response): ResponseBody {
  const reader = body?.getReader();
  const decoder = new TextDecoder();
  return {
    server: headers.get('server'),
    async read() {
      const bytes = (await reader?.read())?.value;
      return bytes && decoder.decode(bytes, streaming);
    },
    cancel: () => void reader?.cancel().catch(() => {}),
  };
}

/** Converts an error of the SDK. It goes by the error's shape, since a user's client may be of another version. */
function toProviderFailure(thrown: unknown): Failure {
  if (!(thrown instanceof Error && 'status' in thrown)) return new Failure(String(thrown), { kind: 'fatal' });
  const { status, error, headers, message } = thrown as Error & { status?: number; error?: Json; headers?: Headers };
  if (status === undefined) return connectionFailure(thrown);
  const body = error ?? message.replace(/^\d+ (status code )?/, '');
  return parseFailure(body, { kind: 'fatal', status, retryAfterMs: headers && parseRetryAfter(headers) });
}
