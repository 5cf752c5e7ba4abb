import { lru } from 'tiny-lru';
import type { JsonObject } from '../../machines/json.js';
import { checkConfig, is, type Rules } from '../define/checks.js';
import type { Run } from '../run/run.js';
import { readStreamProgress } from '../run/session/event-stream.js';
import { Placer } from '../run/shared/cursor.js';
import { obey, readCommand } from './commands.js';
import { streamFeed } from './event-stream.js';
import { checkExpose, type Expose, Exposure } from './exposure.js';
import { BUFFER_CHARS, Feed } from './feed.js';
import { Refusal, wrongMethod } from './http.js';
import type { Command } from './protocol.js';
import { RunEncoder } from './run-encoder.js';
import { buildRunView } from './view.js';

const REMEMBERED_COMMANDS = 32;
const NO_APPROVER =
  'A browser may not decide an approval unless the server allows it: give "handle" an "allow" that says who may.';

/** Options for `serveRun`. */
export interface ServeOptions<Vars = JsonObject> {
  /**
   * What a browser may see besides the answer and its stream, status lines and waits, which it always gets. Defaults to
   * nothing more.
   */
  readonly expose?: Expose<Vars>;
  /**
   * How many characters of the latest events' JSON to keep for readers that are behind. A reader that is further behind
   * first gets a `snapshot` event. Defaults to 8 million.
   */
  readonly bufferChars?: number;
}

/** Options for one call of a served run's `handle`. */
export interface HandleOptions {
  /**
   * Says whether the sender of this request may give this command. If it returns false, the response is a 403. Without
   * it, every command is allowed except a decision on an approval.
   *
   * It sees an approver's edit as they wrote it, in `command.response.params`, before the schema has checked it.
   */
  readonly allow?: (command: Command) => boolean | Promise<boolean>;
}

/** A run that browsers can follow and control, as `serveRun` returns it. */
export interface ServedRun {
  /**
   * Answers a GET with the run's events, and a POST by carrying out its command. It doesn't know who is asking, so
   * check that first. Params or a result that don't fit their schema get 422, and the wait stays open.
   *
   * Once this process has let go of a stored run, with the reason `detached`, it answers 503. Serve the resumed run at
   * the same URL, and clients reconnect by themselves.
   */
  handle(request: Request, options?: HandleOptions): Promise<Response>;
}

const rules: Rules<ServeOptions> = { expose: is.object, bufferChars: is.count };

/**
 * Offers one run to browsers, which follow it with `connectRun`. Call it once, right after `runtime.run` and before any
 * `await`, so that it misses no event.
 *
 * A closed tab doesn't cancel the run, so give the run a budget, and its waits a deadline.
 *
 * @example
 * ```ts
 * import { type AnyLoop, type Runtime, serveRun } from 'loopchart';
 *
 * declare const runtime: Runtime;
 * declare const report: AnyLoop;
 *
 * const served = serveRun(runtime.run(report, 'Sum up March.'), { expose: { output: true } });
 * // Mount this for GET and POST, behind your own check of the user.
 * export const route = (request: Request) => served.handle(request);
 * ```
 */
export function serveRun<Vars, Output>(typed: Run<Vars, Output>, options: ServeOptions<NoInfer<Vars>> = {}): ServedRun {
  checkConfig('serveRun', options, rules);
  const { expose = {}, bufferChars = BUFFER_CHARS } = options as ServeOptions;
  checkExpose('serveRun', expose);
  const run = typed as unknown as Run;
  const exposure = new Exposure(expose);
  const feed = new Feed(run, exposure.exposeView(buildRunView(run)), bufferChars);
  const results = lru<Promise<void>>(REMEMBERED_COMMANDS);
  fill(feed, run, exposure);
  let isDetached = false;
  void run.result.then(({ reason }) => {
    isDetached = reason === 'detached';
  });

  async function control(command: Command): Promise<boolean> {
    if (command.type === 'steer') return run.steer(command.text);
    if (command.type === 'cancel') run.cancel();
    else await run.respond(command.waitId, command.response);
    return true;
  }

  async function answer(request: Request, { allow }: HandleOptions): Promise<Response> {
    // If the run had ended before it was served, its result arrives one microtask later.
    await undefined;
    if (isDetached) throw new Refusal(503, 'This server has let go of the run.');
    if (request.method === 'GET') return streamFeed(feed, new RunEncoder(request));
    if (request.method !== 'POST') throw wrongMethod(['GET', 'POST']);
    const command = await readCommand(request);
    if (allow && !(await allow(command))) throw new Refusal(403, 'You may not do this.');
    const checkApprover = (): void => {
      if (!allow) throw new Refusal(403, NO_APPROVER);
    };
    const key = command.id && JSON.stringify(command);
    const obeyed = (key && results.get(key)) || obey({ waits: run.waits, checkApprover, control }, command);
    if (key) results.set(key, obeyed);
    await obeyed.catch((thrown: unknown) => {
      results.delete(key);
      throw thrown;
    });
    return new Response(null, { status: 204 });
  }

  return {
    async handle(request, handleOptions = {}) {
      checkConfig('The "handle" of serveRun', handleOptions, { allow: is.function });
      return answer(request, handleOptions).catch((thrown: unknown) =>
        thrown instanceof Refusal ? thrown.response : Promise.reject(thrown),
      );
    },
  };
}

function fill(feed: Feed, run: Run, exposure: Exposure): void {
  const { events$ } = run;
  const start = buildRunView(run);
  const placer = new Placer();
  const missed = readStreamProgress(events$);
  placer.epoch = missed.epoch;
  if (missed.seq >= 0) feed.beginWith(exposure.exposeView(start), missed);

  let hasResult = false;
  events$.subscribe((event) => {
    const isRoot = event.depth === 0;
    hasResult ||= isRoot && event.type === 'result';
    // A run that was let go hasn't ended: its clients reconnect, and find it wherever it is resumed.
    if ('reason' in event && event.reason === 'detached') return;
    const shown = isRoot && event.type === 'run.start' ? { ...event, vars: start.vars } : event;
    for (const entry of exposure.pass(placer.place(shown))) feed.push(entry);
  });
  void run.result.then((result) => {
    if (!hasResult)
      feed.beginWith(
        { ...exposure.exposeView(buildRunView(run)), result: exposure.exposeResult(result) },
        readStreamProgress(events$),
      );
    feed.close();
  });
}
