// Lists, reads and changes one user's threads.
import type { JsonObject } from '../../../machines/json.js';
import type { RunWait } from '../../../machines/thread.js';
import { type ListedThread, removeStoredThread } from '../../run/threads.js';
import { randomId } from '../../states/work/run-start.js';
import { findRuns } from '../../store/filter.js';
import { hasCode, noSuchPage, type RunSummary, type Store } from '../../store/store.js';
import type { MessagePage } from '../../store/thread/read-page.js';
import { EditError, isRunWithdrawn } from '../../store/thread/withdrawal.js';
import { countBytes, Refusal, tooLarge } from '../http.js';
import type { ServedThread } from '../protocol.js';
import type { HandlerSettings, User } from './options.js';
import { readServed } from './served-thread.js';
import { streamThread } from './thread-stream.js';
import { readUpload } from './uploads.js';
import { buildThreadPrefix, digest, parseThreadId, type Serving, storedThreadId } from './user-runs.js';

export const MAX_TEXT_BYTES = 2 ** 20;
const MAX_ID_CHARS = 200;
const MAX_TITLE_CHARS = 200;

/** A user message: its id in the thread, and the run that it began or steered. */
export type FoundMessage = { readonly id: string; readonly run: RunSummary };

export interface NewMessage {
  readonly text: string;
  /** The id that the client has chosen for the message. */
  readonly id?: string;
  readonly loop?: string;
  /** The user message that this one replaces, by its id in the thread or the id that the client chose. */
  readonly replace?: string;
  readonly files?: readonly File[];
  readonly meta?: JsonObject;
  /** What the page sent beside the message, for `runOptions`. */
  readonly body?: JsonObject;
}

/** The app's own refusal, which is sent as it is. */
class AppRefusal extends Refusal {
  readonly #response: Response;

  constructor(response: Response) {
    super(response.status, 'The app has refused the message.');
    this.#response = response;
  }

  override get response(): Response {
    return this.#response;
  }
}

export class UserThreads {
  readonly #settings: HandlerSettings;
  readonly #serving: Serving;
  readonly #store: Store;
  readonly #user: User;
  readonly #request: Request;

  constructor(serving: Serving, user: User, request: Request) {
    this.#request = request;
    this.#settings = serving.settings;
    this.#serving = serving;
    this.#store = serving.settings.runs.store;
    this.#user = user;
  }

  async list({ limit, after }: { limit: number; after?: string }): Promise<ListedThread[]> {
    const page = { prefix: buildThreadPrefix(this.#user.id), limit, after: after && this.#toStoredId(after) };
    const listed = await this.#settings.threads.list(page).catch(async (thrown: unknown) => {
      // A user's own store may word its errors in any way, so it is asked whether that thread is there.
      const isGone = page.after && (await this.#store.readThread(page.after, { limit: 1 })).length === 0;
      throw isGone ? new Refusal(400, noSuchPage(after ?? '').message) : thrown;
    });
    return listed.map((thread) => ({ ...thread, id: parseThreadId(thread.id) }));
  }

  /** The thread, or a page of it, as the browser may see it. */
  async read(id: string, page: MessagePage = {}): Promise<ServedThread> {
    const thread = this.#toStoredId(id);
    const served = await readServed(this.#settings, thread, page).catch((thrown: unknown) => {
      throw hasCode(thrown, 'no_such_page') ? new Refusal(400, '"before" names no message of this thread.') : thrown;
    });
    if (served.messages.length === 0 && page.before === undefined) throw noSuchThread();
    const { runs } = this.#settings;
    const running = await findRuns(runs.store, { thread, status: 'running' });
    const { reopening, keepAlive } = this.#serving;
    const takeovers = Promise.all(running.map(async (run) => ((await runs.takeOver(run, reopening)) ? [run.id] : [])));
    if (running.length > 0) keepAlive(takeovers.then((ids) => ids.flat()));
    await takeovers;
    return served;
  }

  /** The thread's changes as server-sent events. It needn't exist yet. */
  stream(id: string, asked: { limit?: number; withEvents: boolean }): Promise<Response> {
    const { headers, signal } = this.#request;
    const lastId = headers.get('last-event-id') ?? undefined;
    return streamThread(this.#serving, { ...asked, thread: this.#toStoredId(id), lastId }, signal);
  }

  async rename(id: string, title: string): Promise<void> {
    if (title.trim() === '' || title.length > MAX_TITLE_CHARS)
      throw new Refusal(400, `A title has 1 to ${MAX_TITLE_CHARS} characters.`);
    if (!(await this.#settings.threads.update(this.#toStoredId(id), { title }))) throw noSuchThread();
  }

  async remove(id: string): Promise<void> {
    const { runs } = this.#settings;
    const end = (runId: string): Promise<void> => runs.end(runId, this.#serving.reopening);
    if (!(await removeStoredThread(this.#store, this.#toStoredId(id), end, runs.forgetter))) throw noSuchThread();
  }

  /** Finds a user message by its id in the thread, or by the id that the client chose. It may have been withdrawn. */
  async find(id: string, messageId: string): Promise<FoundMessage | undefined> {
    const named = await this.findRun(id, messageId.replace(/:\d+:\d+$/, ''));
    if (named) return { id: messageId, run: named };
    // Each edit of a message has a run whose id begins with that of the first version's run.
    const [latest] = await this.#store.list({
      thread: this.#toStoredId(id),
      prefix: await this.#deriveRunId(id, messageId),
      limit: 1,
    });
    return latest && { id: latest.id, run: latest };
  }

  async findRun(id: string, runId: string): Promise<RunSummary | undefined> {
    const thread = this.#toStoredId(id);
    const run = await this.#store.readSummary(runId);
    return run?.thread === thread ? run : undefined;
  }

  async findLatestRun(id: string): Promise<RunSummary | undefined> {
    return (await this.#store.list({ thread: this.#toStoredId(id), limit: 1 }))[0];
  }

  /** Returns the thread's open waits, those of the earliest run first. */
  async listOpenWaits(id: string): Promise<RunWait[]> {
    const waits: RunWait[] = [];
    for (const run of await findRuns(this.#store, { thread: this.#toStoredId(id), hasWaits: true }))
      if (!(await isRunWithdrawn(this.#store, run))) waits.push(...(run.waits ?? []));
    return waits;
  }

  /** Returns the run's id once the message is stored. The same `id` again gives the same run. */
  async send(id: string, message: NewMessage): Promise<string> {
    const { runs, loops, deps, runOptions } = this.#settings;
    const { text, files = [], meta, body = {} } = message;
    const thread = this.#toStoredId(id);
    if (text.trim() === '' && files.length === 0) throw new Refusal(400, 'A message needs text or a file.');
    if (countBytes(text) > MAX_TEXT_BYTES) throw tooLarge("A message's text", MAX_TEXT_BYTES);
    if (message.loop !== undefined && !loops.some(({ name }) => name === message.loop))
      throw new Refusal(400, `There is no such loop. Use one of: ${loops.map(({ name }) => name).join(', ')}.`);
    // The text is hashed too. Two windows may edit one message under the same id, and the second edit isn't a repeat.
    const edition = message.replace === undefined ? '' : `-${(await digest(message.replace, text)).slice(0, 8)}`;
    const runId = (await this.#deriveRunId(id, message.id ?? randomId(20))) + edition;
    const isStored = async (): Promise<boolean> => (await this.#store.readSummary(runId)) !== undefined;
    if (await isStored()) return runId;

    const replaced = message.replace === undefined ? undefined : await this.find(id, message.replace);
    if (message.replace !== undefined && !replaced) throw noSuchMessage();
    const loop =
      loops.find(({ name }) => name === (message.loop ?? replaced?.run.loop)) ??
      (loops[0] as HandlerSettings['loops'][number]);
    const owner = this.#user.id;
    const chosen = await runOptions({ user: this.#user, loop: loop.name, request: this.#request, body });
    if (chosen instanceof Response) {
      // The first copy of a message that was sent twice may have been stored meanwhile, and used up the user's quota.
      if (await isStored()) return runId;
      throw new AppRefusal(chosen);
    }
    const uploads = await Promise.all(files.map((file) => readUpload(file, this.#store)));
    const options = {
      memoryScope: owner,
      ...chosen,
      ...{ id: runId, thread, replace: replaced?.id, meta: { ...chosen?.meta, ...meta, owner } },
      attachments: uploads.length > 0 ? uploads.map(({ attachment }) => attachment) : undefined,
      deps: await deps(owner),
    };
    const start = (): Promise<void> => runs.start(loop, text, options, this.#serving.reopening);
    const { admission, keepAlive } = this.#serving;
    const stored = replaced
      ? start().catch(refuseEdit)
      : admission.admit({ kind: 'message', owner, thread }, isStored, start);
    keepAlive(stored.then(() => [runId]));
    await stored;
    for (const { forget } of uploads) forget();
    return runId;
  }

  #toStoredId(id: string): string {
    if (id === '' || id.length > MAX_ID_CHARS)
      throw new Refusal(400, `A thread's id has 1 to ${MAX_ID_CHARS} characters.`);
    return storedThreadId(this.#user.id, id);
  }

  /**
   * Derives a run's id from its message's id. Every server gets the same id, so the store lets only one of them start
   * the run.
   */
  async #deriveRunId(id: string, messageId: string): Promise<string> {
    return (await digest(this.#user.id, id, messageId)).slice(0, 24);
  }
}

function refuseEdit(thrown: unknown): never {
  if (!(thrown instanceof EditError)) throw thrown;
  throw thrown.code === 'withdrawn'
    ? new Refusal(409, 'That message has already been edited or withdrawn.')
    : noSuchMessage();
}

function noSuchMessage(): Refusal {
  return new Refusal(404, '"replace" names no user message of this thread.');
}

function noSuchThread(): Refusal {
  return new Refusal(404, 'There is no such thread.');
}
