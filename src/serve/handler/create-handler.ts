import { MismatchError } from '../../run/resume/compatible.js';
import type { Reopening } from '../../run/shared/shared-runs.js';
import { hasCode } from '../../store/store.js';
import { HIDDEN_ERROR } from '../exposure.js';
import { jsonResponse, Refusal, wrongMethod } from '../http.js';
import { Admission } from './admission.js';
import type { Caller } from './caller.js';
import { Feeds } from './feeds.js';
import { createKeepAlive } from './keep-alive.js';
import { type HandlerOptions, resolveSettings, type User } from './options.js';
import { routes } from './routes.js';
import { ownerOf, UserRuns } from './user-runs.js';
import { UserThreads } from './user-threads.js';

const NO_LONGER_FITS = "This request can't go on, since the app has changed. Deny or cancel it.";

/** Answers one HTTP request. It never rejects: an unexpected error goes to `onError`, and the response is a 500. */
export type Handler = (request: Request) => Promise<Response>;

/**
 * Creates an HTTP handler that serves loops as conversations, to `useThread`, the AI SDK's `useChat` and AG-UI clients.
 * Threads and runs belong to the user who began them, and another user's run is a 404. Only a run's owner can answer
 * its questions and client tools.
 *
 * Any number of servers may share the runtime's store, and any of them can serve any request. When a server dies,
 * another takes over its run as soon as a client asks for that run. Runs go on after the response, so the handler needs
 * a process that stays up, or `waitUntil`.
 *
 * @remarks
 * With `useChat`:
 *
 * - The chat's id is the thread's. `GET /chat/:id` gives `UIMessage[]`, which is empty for a new chat.
 * - If a reply ends between that load and the resume, the last message is still the user's, or is still `running`. Call
 *   `sendMessage()` with no arguments to fetch the rest. If the run still waits, that response ends at once.
 * - A reply's `metadata` has `runId`, `status`, a failure's `error`, and the exposed `vars` and `output`.
 * - An approved action that isn't exposed has the output `{ approved: true }`. A tool part's
 *   `callProviderMetadata.loopchart` has `editable` and the approver's `reason`.
 * - To edit an approval, change the part's `input` with `setMessages`, and then approve. Unless the action is
 *   `editable`, the request is refused and nothing runs.
 * - `onToolCall` is called only for client tools, after any approval. It is called again on a resume if the call is
 *   still open.
 * - Only a message without files answers a question. The answer counts once, even if it is sent again or regenerated,
 *   and it can't be edited.
 * - An earlier upload is a `file` part with its `filename` and an empty `url`. Post files as data, never as links.
 * - The tool part of an exposed action that starts a child can be incomplete until a reload. It lacks its output if the
 *   child asked a question, since a response writes to only one message. It lacks its input if guards check the loop's
 *   answers and the child showed a tool part.
 *
 * With AG-UI:
 *
 * - A run with no user message loads the thread, and then follows any reply that hasn't ended.
 * - Running again with the same last message reconnects. It regenerates instead if that message's run has ended, the
 *   client holds none of its reply, and the request has a new `runId`.
 * - An exposed action is a tool call and a tool message. The message holds the result, `{ error }` or
 *   `{ approved: false, reason }`.
 * - An approval is a tool call and an interrupt, which you resolve with the payload `{ approved, reason?, params? }`.
 *   After an edit, the call has the params that ran.
 * - A question is an assistant's message and an interrupt. The answer comes back as a user's message.
 * - Cancelling an interrupt denies an approval that the user may decide, and otherwise cancels the run.
 * - A client tool's message has JSON or plain text as its `content`, or else an `error`. The model is offered only the
 *   loop's own actions, whatever `tools` the page lists.
 * - A source is an activity of the type `source`, with `{ title, url? }`.
 * - A stopped run has the outcome `cancelled`. A stop or a failure also adds an activity of the type `ending`, with
 *   `{ status, error? }`.
 * - An earlier upload's name is in its message's `metadata.attachments`. Post files as data, never as links.
 * - Discarded text is taken back with a snapshot of the messages. The client refuses an event over 10 MB, so if the
 *   messages pass 9 MB, the text is replaced by an empty activity of the type `withdrawn`. Discarded reasoning always
 *   is. A state or custom event of that size isn't sent.
 *
 * @example
 * ```ts
 * import type { AnyLoop, Runtime } from 'loopchart';
 * import { createHandler } from 'loopchart/server';
 *
 * declare const runtime: Runtime; // It needs a store.
 * declare const support: AnyLoop;
 * declare function findUser(request: Request): Promise<{ id: string } | undefined>;
 *
 * export const handle = createHandler({ runtime, loops: [support], authenticate: findUser, basePath: '/api' });
 * ```
 */
export function createHandler<AppUser extends User>(options: HandlerOptions<AppUser>): Handler {
  const settings = resolveSettings(options);
  const { loops, deps, onError, basePath, origins, authenticate } = settings;
  const reopening: Reopening = {
    loops,
    deps: (summary) => deps(ownerOf(summary) as string),
    onError: (error) => onError(error),
  };
  const feeds = new Feeds(settings, reopening);
  const keepAlive = createKeepAlive(settings, reopening);
  const serving = { settings, reopening, keepAlive, admission: new Admission(settings) };

  async function answer(request: Request): Promise<Response> {
    const { methods, id } = matchRoute(new URL(request.url).pathname, basePath);
    const route = Object.hasOwn(methods, request.method) && methods[request.method];
    if (!route) throw wrongMethod(Object.keys(methods));
    if (request.method !== 'GET' && isCrossSite(request, origins))
      throw new Refusal(403, 'A page of another origin may not do this, unless "origins" names it.');
    const user = await authenticate(request);
    if (!user) throw new Refusal(401, 'Sign in first.');
    if (typeof user.id !== 'string' || user.id === '')
      throw new TypeError('"authenticate" must give a user whose "id" is a string that is not empty, or nothing.');
    const [threads, runs] = [new UserThreads(serving, user, request), new UserRuns(serving, user)];
    const stream: Caller['stream'] = (run, encoder) => {
      // Following a run takes it over if its process has died, so this request may start work that must be kept alive.
      if (run.status === 'running') keepAlive(Promise.resolve([run.id]));
      return feeds.stream(run, encoder, request);
    };
    return route({ request, settings, threads, runs, stream }, id);
  }

  return (request) =>
    answer(request).catch((thrown: unknown) => {
      if (thrown instanceof Refusal) return thrown.response;
      if (hasCode(thrown, 'draining'))
        return jsonResponse({ message: 'This server is shutting down. Try again.' }, 503, { 'retry-after': '1' });
      onError(thrown);
      if (thrown instanceof MismatchError) return jsonResponse({ message: NO_LONGER_FITS }, 409);
      return jsonResponse({ message: HIDDEN_ERROR.message }, 500);
    });
}

function matchRoute(path: string, basePath: string): { methods: (typeof routes)[string]; id: string } {
  const [, kind, id, ...rest] = path.startsWith(`${basePath}/`) ? path.slice(basePath.length).split('/') : [];
  const methods = routes[['', kind, ...(id ? [':id'] : []), ...rest].join('/')];
  if (!methods) throw new Refusal(404, 'There is no such route. Check the path, and the "basePath" of createHandler.');
  try {
    return { methods, id: decodeURIComponent(id ?? '') };
  } catch {
    throw new Refusal(400, 'The id in the path is not encoded as a URL should be.');
  }
}

/**
 * Whether a page of another origin sent the request. A request with neither header isn't from a browser, so it can't be
 * misusing a user's cookies.
 */
function isCrossSite({ headers, url }: Request, origins: readonly string[]): boolean {
  const [origin, site] = [headers.get('origin'), headers.get('sec-fetch-site')];
  if (origin !== null && origins.includes(origin)) return false;
  if (site !== null) return site !== 'same-origin' && site !== 'none';
  const hosts = [new URL(url).host, headers.get('host'), headers.get('x-forwarded-host')];
  return origin !== null && !(URL.canParse(origin) && hosts.includes(new URL(origin).host));
}
