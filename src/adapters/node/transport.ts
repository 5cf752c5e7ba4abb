// Sends requests straight to undici's global dispatcher. Node's `fetch` uses that too, but wraps the response in web
// streams, which cost more than all the rest of a turn. A proxy or a mock that is set on the dispatcher still applies.
import type { Post, Target } from '../openai/transport.js';
import { cached } from '../provider/cached.js';
import { type Dispatcher, IncomingResponse } from './incoming-response.js';

const PATHS = { chat: 'chat/completions', responses: 'responses' };
const COMMON_HEADERS = {
  accept: 'application/json',
  'accept-encoding': 'identity',
  'content-type': 'application/json',
  'user-agent': 'loopchart',
};
const DISPATCHER = Symbol.for('undici.globalDispatcher.1');

const isNodesOwn = cached((given: typeof fetch) => String(given).includes('internal/deps/undici'));

/**
 * Returns the dispatcher of Node's own `fetch`. Returns undefined if `fetch` has been replaced, since its replacement
 * expects to see the requests.
 */
function findDispatcher(): Dispatcher | undefined {
  if (!globalThis.fetch || !isNodesOwn(globalThis.fetch)) return undefined;
  // Node loads undici, which sets the dispatcher, when one of its classes is first named.
  void globalThis.Headers;
  return Reflect.get(globalThis, DISPATCHER);
}

const serializeItem = cached((item: object) => JSON.stringify(item));
const serializeList = (name: string, items: readonly object[] | undefined): string =>
  items ? `,"${name}":[${items.map(serializeItem).join()}]` : '';

/**
 * Serializes a body. The JSON of each tool and message is cached, since every request of a run repeats those of the one
 * before.
 */
function serializeBody({ tools, messages, ...rest }: Partial<Record<'tools' | 'messages', readonly object[]>>): string {
  return `${JSON.stringify(rest).slice(0, -1)}${serializeList('tools', tools)}${serializeList('messages', messages)}}`;
}

export function postTo(target: Target): Post {
  const { origin, pathname } = new URL(target.baseURL);
  const folder = pathname.endsWith('/') ? pathname : `${pathname}/`;
  const given = Object.entries({ ...COMMON_HEADERS, ...target.headers });
  const headers = Object.fromEntries(given.filter((header): header is [string, string] => header[1] !== null));
  let throughFetch: Post | undefined;

  return async (api, body, signal, more) => {
    const dispatcher = findDispatcher();
    if (!dispatcher) {
      throughFetch ??= (await import('../web/transport.js')).postTo(target);
      return throughFetch(api, body, signal, more);
    }
    return IncomingResponse.to(dispatcher, signal, {
      origin,
      path: folder + PATHS[api],
      method: 'POST',
      headers: { ...headers, ...more },
      body: serializeBody(body),
      // The model's own deadlines hold, which may be longer than undici's five minutes.
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  };
}
