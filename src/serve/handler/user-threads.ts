// One user's conversations.
import { platform } from '#platform';
import type { JsonObject } from '../../../machines/json.js';
import type { EntryOf } from '../../../machines/thread.js';
import { sleep } from '../../define/abort.js';
import type { Attachment } from '../../define/context.js';
import { failureOf } from '../../define/json/failure.js';
import { mediaTypeOfBytes, mediaTypeOfName, SIGNATURE_BYTES } from '../../define/media-type.js';
import type { ListedThread } from '../../run/conversations.js';
import type { Reopening } from '../../run/shared/shared-runs.js';
import { randomId } from '../../states/work/run-start.js';
import { isBeingRun, noSuchPage, type RunSummary } from '../../store/store.js';
import { isEnding, type Thread, type ThreadMessage } from '../../store/thread/messages.js';
import { Exposure } from '../exposure.js';
import { Refusal, tooLarge } from '../http.js';
import type { ServedThread } from '../protocol.js';
import type { Settings, User } from './options.js';
import { ownThreadId, storedThreadId, threadPrefixOf } from './user-runs.js';

export const MAX_TEXT_BYTES = 2 ** 20;
const MAX_ID_CHARS = 200;
const REMOVAL_MS = 30_000;
const PAUSE_MS = 50;

export interface NewMessage {
  readonly text: string;
  /** The sender's own id for it. */
  readonly id?: string;
  readonly loop?: string;
  /** The user message that it takes the place of, by its id in the thread or its sender's. */
  readonly replace?: string;
  readonly files?: readonly File[];
  readonly meta?: JsonObject;
}

export class UserThreads {
  readonly #settings: Settings;
  readonly #reopening: Reopening;
  readonly #user: User;

  constructor(settings: Settings, reopening: Reopening, user: User) {
    this.#settings = settings;
    this.#reopening = reopening;
    this.#user = user;
  }

  async list({ limit, after }: { limit: number; after?: string }): Promise<ListedThread[]> {
    const page = { prefix: threadPrefixOf(this.#user.id), limit, after: after && this.#stored(after) };
    const listed = await this.#settings.threads.list(page).catch((thrown: unknown) => {
      const isGone = page.after && failureOf(thrown).message === noSuchPage(page.after).message;
      throw isGone ? new Refusal(400, noSuchPage(after ?? '').message) : thrown;
    });
    return listed.map((thread) => ({ ...thread, id: ownThreadId(thread.id) }));
  }

  /** As stored, with nothing cut out. */
  async whole(id: string): Promise<Thread> {
    return (await this.#settings.threads.read(this.#stored(id))) ?? { id, messages: [], waits: [] };
  }

  async read(id: string): Promise<ServedThread> {
    const { messages, waits } = await this.whole(id);
    if (messages.length === 0) throw noSuchThread();
    const { runs, expose } = this.#settings;
    const needsResults = expose.vars || messages.some((one) => one.role === 'assistant' && one.status === 'failed');
    const entries = needsResults ? await runs.store.readThread(this.#stored(id), { kind: 'result' }) : [];
    const standing = new Set(messages.map(({ runId }) => runId));
    const results = (entries as EntryOf<'result'>[]).filter(
      ({ runId, result }) => standing.has(runId) && result.runId === runId,
    );
    const errors = new Map(results.filter(isEnding).map(({ runId, result }) => [runId, result.error]));
    const exposure = new Exposure(expose);
    await this.#takeOverRuns(id);
    return {
      id,
      messages: messages.map((one) => (one.role === 'user' ? one : exposure.message(one, errors.get(one.runId)))),
      waits: waits.map((wait) => exposure.wait(wait)),
      ...(expose.vars && { vars: exposure.vars(results.at(-1)?.result.vars) }),
    };
  }

  async remove(id: string): Promise<void> {
    const { runs, threads } = this.#settings;
    const thread = this.#stored(id);
    for (const giveUpAt = Date.now() + REMOVAL_MS; ; await sleep(PAUSE_MS)) {
      await this.#cancel(await runs.store.list({ thread, status: 'running' }));
      try {
        if (await threads.remove(thread)) return;
        throw noSuchThread();
      } catch (thrown) {
        // A run that was cancelled elsewhere has yet to end.
        const isBusy = (await runs.store.list({ thread })).some((run) => isBeingRun(thrown, run.id));
        if (!isBusy || Date.now() > giveUpAt) throw thrown;
      }
    }
  }

  /** The user message of this id, be it the thread's or its sender's. */
  async find(id: string, { messages }: Thread, messageId: string): Promise<ThreadMessage | undefined> {
    const first = await this.#runIdOf(id, messageId);
    const isIt = ({ id, runId }: ThreadMessage): boolean => id === messageId || (id === runId && id.startsWith(first));
    return messages.findLast((message) => message.role === 'user' && isIt(message));
  }

  /** Gives the run's id once the message is stored. The same `id` again gives the same run. */
  async send(id: string, message: NewMessage): Promise<string> {
    const { runs, loops, deps, runOptions } = this.#settings;
    const { text, files = [], meta } = message;
    const thread = this.#stored(id);
    if (text.trim() === '' && files.length === 0) throw new Refusal(400, 'A message needs text or a file.');
    if (new Blob([text]).size > MAX_TEXT_BYTES) throw tooLarge("A message's text", MAX_TEXT_BYTES);
    if (message.loop !== undefined && !loops.some(({ name }) => name === message.loop))
      throw new Refusal(400, `There is no such loop. Use one of: ${loops.map(({ name }) => name).join(', ')}.`);
    const edition = message.replace === undefined ? '' : `-${(await digest(message.replace)).slice(0, 8)}`;
    const runId = (await this.#runIdOf(id, message.id ?? randomId(20))) + edition;
    if (await runs.store.readSummary(runId)) return runId;

    const withdrawn = message.replace === undefined ? [] : await this.#from(id, message.replace);
    const replaced = withdrawn[0] && (await runs.store.readSummary(withdrawn[0].runId));
    const loop =
      loops.find(({ name }) => name === (message.loop ?? replaced?.loop)) ?? (loops[0] as Settings['loops'][number]);
    const owner = this.#user.id;
    const running = await runs.store.list({ thread, status: 'running' });
    const isWithdrawn = (run: RunSummary): boolean => withdrawn.some((one) => one.runId === run.id);
    await this.#takeOver(running.filter((run) => !isWithdrawn(run)));
    await this.#cancel(running.filter(isWithdrawn));
    await runs.start(loop, text, {
      memoryScope: owner,
      ...(await runOptions({ user: this.#user, loop: loop.name })),
      ...{ id: runId, thread, replace: withdrawn[0]?.id, meta: { ...meta, owner } },
      attachments: files.length > 0 ? await Promise.all(files.map(attachmentOf)) : undefined,
      deps: await deps(owner),
    });
    return runId;
  }

  /** That message, and all after it. */
  async #from(id: string, messageId: string): Promise<ThreadMessage[]> {
    const thread = await this.whole(id);
    const found = await this.find(id, thread, messageId);
    if (!found) throw new Refusal(404, '"replace" names no user message of this thread.');
    return thread.messages.slice(thread.messages.indexOf(found));
  }

  async #takeOverRuns(id: string): Promise<void> {
    await this.#takeOver(await this.#settings.runs.store.list({ thread: this.#stored(id), status: 'running' }));
  }

  /** The earliest first, so that they keep their order. */
  async #takeOver(latestFirst: readonly RunSummary[]): Promise<void> {
    for (const summary of latestFirst.toReversed()) await this.#settings.runs.takeOver(summary, this.#reopening);
  }

  async #cancel(runs: readonly RunSummary[]): Promise<void> {
    await Promise.all(runs.map(({ id }) => this.#settings.runs.control(id, { type: 'cancel' }, this.#reopening)));
  }

  #stored(id: string): string {
    if (id === '' || id.length > MAX_ID_CHARS)
      throw new Refusal(400, `A thread's id has 1 to ${MAX_ID_CHARS} characters.`);
    return storedThreadId(this.#user.id, id);
  }

  /** Every instance works out the same one, and the store lets only one of them begin it. */
  async #runIdOf(id: string, messageId: string): Promise<string> {
    return (await digest(JSON.stringify([this.#user.id, id, messageId]))).slice(0, 24);
  }
}

function digest(text: string): Promise<string> {
  return platform.sha256(new Blob([text]).stream());
}

/** Clients other than browsers call every file `application/octet-stream`. */
async function attachmentOf(file: File): Promise<Attachment> {
  const head = new Uint8Array(await file.slice(0, SIGNATURE_BYTES).arrayBuffer());
  const mediaType = mediaTypeOfBytes(head) ?? mediaTypeOfName(file.name) ?? file.type;
  return { name: file.name || 'file', open: () => file.stream(), ...(mediaType && { mediaType }) };
}

function noSuchThread(): Refusal {
  return new Refusal(404, 'There is no such thread.');
}
