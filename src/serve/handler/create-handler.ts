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
 * Threads and runs belong to the user who began them, and another user's run is a 404.
 *
 * Any number of servers may share the runtime's store, and any of them can serve any request. When a server dies,
 * another takes over its run as soon as a client asks for that run. Runs go on after the response, so the handler needs
 * a process that stays up, or `waitUntil`.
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
