import type { JsonObject } from '../../machines/json.js';
import { checkConfig, is, type Rules } from '../define/checks.js';
import type { Run } from '../run/run.js';
import { obey, Refusal, readCommand } from './commands.js';
import { eventStream } from './event-stream.js';
import { type Expose, Exposure } from './exposure.js';
import { Feed } from './feed.js';
import { type Command, parseEventId } from './protocol.js';

const BUFFER_CHARS = 8_000_000;

export interface ServeOptions<Vars = JsonObject> {
  /** What to send besides the answer, its stream, status lines and waits. */
  readonly expose?: Expose<Vars>;
  /** How much of the latest events' JSON is kept for readers that are behind. */
  readonly bufferChars?: number;
}

export interface HandleOptions {
  /** Whether this request's sender may give this command. By default whoever reaches `handle` may give any. */
  readonly allow?: (command: Command) => boolean | Promise<boolean>;
}

export interface ServedRun {
  /** Answers a GET with the run's events, and a POST by obeying its command. It doesn't know who is asking. */
  handle(request: Request, options?: HandleOptions): Promise<Response>;
}

const rules: Rules<ServeOptions> = { expose: is.object, bufferChars: is.count };

/** Offers a run to browsers, as server-sent events. Call it once, in the tick that made the run. */
export function serveRun<Vars, Output>(typed: Run<Vars, Output>, options: ServeOptions<NoInfer<Vars>> = {}): ServedRun {
  checkConfig('serveRun', options, rules);
  const run = typed as unknown as Run;
  const exposure = new Exposure(run, (options.expose ?? {}) as Expose);
  const feed = new Feed(run, exposure.view(), options.bufferChars ?? BUFFER_CHARS);
  const begun = fill(feed, run, exposure);
  let isDetached = false;
  void run.result.then(({ reason }) => {
    isDetached = reason === 'detached';
  });

  async function answer(request: Request, { allow }: HandleOptions): Promise<Response> {
    await begun;
    if (isDetached) throw new Refusal(503, 'This server has let go of the run.');
    if (request.method === 'GET')
      return eventStream(feed, feed.positionAfter(parseEventId(request.headers.get('last-event-id'))));
    if (request.method !== 'POST') return new Response(null, { status: 405, headers: { allow: 'GET, POST' } });
    const command = await readCommand(request);
    if (allow && !(await allow(command))) throw new Refusal(403, 'You may not do this.');
    obey(run, command);
    return new Response(null, { status: 204 });
  }

  return {
    async handle(request, handleOptions = {}) {
      checkConfig('The "handle" of serveRun', handleOptions, { allow: is.function });
      try {
        return await answer(request, handleOptions);
      } catch (thrown) {
        if (!(thrown instanceof Refusal)) throw thrown;
        return Response.json({ message: thrown.message }, { status: thrown.status });
      }
    },
  };
}

/** Resolves once it is known whether the feed has the run from its start. */
function fill(feed: Feed, run: Run, exposure: Exposure): Promise<void> {
  return new Promise((resolve) => {
    let missed: ReturnType<Exposure['view']> | undefined = exposure.view();
    const begin = (start?: { readonly resumed?: true }): void => {
      if (missed && !start) feed.beginWith(missed);
      else if (missed && start?.resumed) feed.rename();
      missed = undefined;
      resolve();
    };
    // A new run starts on a timer that was set before this one.
    setTimeout(begin);
    let hasResult = false;
    run.events$.subscribe((event) => {
      const isRoot = event.depth === 0;
      begin(isRoot && event.type === 'run.start' ? event : undefined);
      hasResult ||= isRoot && event.type === 'result';
      // A run that was let go hasn't ended: its clients reconnect, and find it wherever it is resumed.
      if ('reason' in event && event.reason === 'detached') return;
      const exposed = exposure.event(event);
      if (exposed) feed.push(exposed);
    });
    void run.result.then((result) => {
      if (!hasResult) feed.beginWith({ ...exposure.view(), result: exposure.result(result) });
      missed = undefined;
      feed.close();
    });
  });
}
