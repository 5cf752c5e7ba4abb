import OpenAI, { type APIError } from 'openai';
import { MAX_TIMER_MS } from '../../define/checks.js';
import { postThrough } from '../openai/client.js';
import type { Post, Target } from '../openai/transport.js';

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

/** Sends requests through the `openai` package, with whatever the global `fetch` is at each request. */
export function postTo({ baseURL, apiKey, headers }: Target): Post {
  return postThrough(
    new Client({
      baseURL,
      // The SDK insists on a key, though its header can be left out.
      apiKey: apiKey || 'unused',
      dangerouslyAllowBrowser: !apiKey,
      defaultHeaders: headers,
      timeout: MAX_TIMER_MS,
      fetch: (url, init) => fetch(url, init),
    }),
  );
}
