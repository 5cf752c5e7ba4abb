// One thread of `createHandler`, as a page shows it.
import pLimit from 'p-limit';
import type { JsonObject } from '../../machines/json.js';
import type { Failure } from '../../machines/outcome.js';
import { failureOf } from '../define/json/failure.js';
import type { OpenWait } from '../run/session/waits.js';
import { Cursor } from '../run/shared/cursor.js';
import type { ThreadMessage } from '../store/thread/messages.js';
import { type ClientTools, ToolRunner } from './client-tools.js';
import type { ConnectOptions } from './connect-run.js';
import type { Command, RemoteEvent, Reply, ServedThread, ThreadUpdate } from './protocol.js';
import { isPassing, RemoteError } from './receive.js';
import { ThreadConnection } from './thread-connection.js';
import { Outbox, type Outgoing } from './thread-outbox.js';
import { ThreadView } from './thread-view.js';

/** A stream that hasn't told of a stored message by then is dead, or was opened for a user who has since signed out. */
const ECHO_MS = 2_000;
/** A run's last events come a moment after its ending. */
const LINGER_MS = 1_000;

export interface ThreadOptions extends ConnectOptions {
  /** Gets every event of the runs that haven't ended, for what the state doesn't hold. */
  readonly onEvent?: (event: RemoteEvent) => void;
  /** The page's side of the loop's client tools, by name. A call of any other stays in `waits`, for `respond`. */
  readonly tools?: ClientTools;
  /** How many of the latest messages to load, and how many more `loadEarlier` adds. All of them unless set. */
  readonly limit?: number;
}

export interface SendOptions {
  /** Uploads, which become the message's attachments. */
  readonly files?: Iterable<File>;
  /** To edit or regenerate: the id of a user message. It and all after it are withdrawn. */
  readonly replace?: string;
  /** One of the handler's loops: its first unless set. */
  readonly loop?: string;
  /** Given to the handler's `runOptions`. */
  readonly body?: JsonObject;
}

/** `code` is `http_` and the status for a refusal, or `unreachable`. A run's failure has none. */
export type ThreadError = Failure & { readonly code?: `http_${number}` | 'unreachable' };

export type ThreadState<Vars = JsonObject> = {
  readonly status: 'loading' | 'idle' | 'running' | 'waiting';
  /** With those that are being sent, whose `runId` is empty. An answer's `parts` are live, and its `text` comes at its end. */
  readonly messages: readonly ThreadMessage[];
  /** The answer that is streaming, so far. It is in its message's `parts` too. */
  readonly reply: string;
  readonly waits: readonly OpenWait[];
  /** The exposed ones. */
  readonly vars?: Vars;
  /** The latest `emit.status` of the run at work. */
  readonly statusText?: string;
  readonly title?: string;
  /** Whether `loadEarlier` has more messages to give. */
  readonly hasEarlier: boolean;
  /** Why the thread is out of reach, the latest command was refused, or the last message's run failed. */
  readonly error?: ThreadError;
  /** The stream or a command has failed, and is being tried again. */
  readonly reconnecting: boolean;
};

export const loading: ThreadState = {
  status: 'loading',
  messages: [],
  reply: '',
  waits: [],
  hasEarlier: false,
  reconnecting: false,
};

export class ThreadClient {
  readonly #url: string;
  readonly #options: () => ThreadOptions;
  readonly #onChange: () => void;
  readonly #connection: ThreadConnection;
  readonly #tools: ToolRunner;
  /** By run: how far `onEvent` has been told, since a new stream gives a run's events from its start. */
  readonly #cursors = new Map<string, Cursor>();
  readonly #outbox = new Outbox();
  /** Commands go one at a time, so that they keep their order. */
  readonly #inTurn = pLimit(1);
  #view = new ThreadView();
  #commandError: ThreadError | undefined;
  #streamError: ThreadError | undefined;
  /** Set if the command's error says only that the server was out of order. */
  #isOutage = false;
  #isOpen = false;
  #isHidden = false;
  /** Resolves once the stream has loaded the thread, or has failed to. */
  #loaded: Promise<void> | undefined;
  #endLoading = (): void => {};

  /** `url` is the thread's: `<basePath>/threads/<id>`. */
  constructor(url: string, options: () => ThreadOptions, onChange: () => void) {
    if (!/\/threads\/[^/]+$/.test(url)) throw new TypeError(`A thread's URL ends in /threads/<id>, unlike "${url}".`);
    this.#url = url;
    this.#options = options;
    this.#onChange = onChange;
    this.#tools = new ToolRunner({
      isAnothers: (wait) => this.#outbox.isAnothers(rootOf(wait)),
      isLive: () => this.#connection.status === 'live',
      respond: (wait, response) => this.#command(rootOf(wait), { type: 'respond', waitId: wait.waitId, response }),
    });
    this.#connection = new ThreadConnection(url, options, {
      onConnecting: () => this.#outbox.markDue(),
      query: () => this.#query(),
      onUpdate: (update) => this.#hear(update),
      onLive: () => {
        this.#outbox.dropDue();
        this.#streamError = undefined;
        if (this.#isOutage) this.#commandError = undefined;
        this.#tools.retryStalled();
        this.#endLoading();
      },
      onDown: (failure) => this.#lose(failure),
      onChange,
    });
  }

  get state(): ThreadState {
    const view = this.#view;
    const { unended = [], waits = [], vars, statusText, title } = view.state ?? {};
    const messages = this.#outbox.appendTo(view.messages);
    const last = messages.at(-1);
    const isRunning = this.#atWork.length + this.#outbox.unechoed.length > 0;
    return {
      status: isRunning ? 'running' : !view.state ? 'loading' : waits.length > 0 ? 'waiting' : 'idle',
      ...{ messages, waits, vars, statusText, title, hasEarlier: view.hasEarlier },
      reply: [...this.#atWork, ...unended].map((id) => view.replyOf(id)).find(Boolean) ?? '',
      error: this.#commandError ?? this.#streamError ?? (last?.role === 'assistant' ? last.error : undefined),
      reconnecting: this.#connection.isRetrying,
    };
  }

  open(): void {
    this.#isOpen = true;
    this.#loaded = new Promise((resolve) => {
      this.#endLoading = resolve;
    });
    this.#connection.open();
  }

  /** Its runs go on, and so does a message that is on its way. */
  close(): void {
    this.#isOpen = false;
    this.#connection.close();
    this.#tools.update([]);
    this.#endLoading();
  }

  /** Connects again at once. The network or the signed-in user may have changed. */
  refresh(): void {
    if (this.#isOpen) this.#connection.open();
  }

  /** A browser has six connections for all its tabs, so a hidden tab holds one only while it has something to do. */
  setHidden(isHidden: boolean): void {
    this.#isHidden = isHidden;
    if (isHidden) this.#restIfIdle();
    else if (this.#connection.status === 'closed') this.refresh();
  }

  /** To be called when the `tools` may have changed. */
  runTools(): void {
    if (this.#isOpen) this.#tools.update(this.#view.state?.waits ?? [], this.#options().tools);
  }

  send(text: string, { files = [], replace, loop, body }: SendOptions = {}): Promise<boolean> {
    const id = randomId();
    const attached = [...files];
    const attachments = attached.length > 0 ? attached.map(({ name }) => name) : undefined;
    const outgoing: Outgoing = { message: { id, role: 'user', text, runId: '', at: Date.now(), attachments }, replace };
    this.#outbox.add(outgoing);
    return this.#attempt(this.#inTurn, async () => {
      try {
        // The stream tells a new message apart from the old ones, and gives its events, only once it has loaded.
        await this.#loaded;
        const post = postOf({ id, text, replace, loop, body }, attached);
        const { runId } = (await this.#connection.request(post, `${this.#url}/messages`)) as { runId: string };
        this.#outbox.accept(outgoing, runId, this.#view.messages);
        this.#expectEcho(outgoing);
      } finally {
        if (!outgoing.runId) this.#outbox.remove(outgoing);
      }
    });
  }

  respond(waitId: string, response: Reply): Promise<boolean> {
    const wait = this.#view.state?.waits.find((open) => open.waitId === waitId);
    return this.#attempt(atOnce, async () => {
      if (!wait) throw new RemoteError('No such wait is open.', 409);
      await this.#command(rootOf(wait), { type: 'respond', waitId, response });
    });
  }

  /** Without an id, it cancels the runs at work, or if there are none, those that wait. */
  cancel(runId?: string): Promise<boolean> {
    // They are chosen now, so that a Stop which is held up can't hit a later message.
    const sending = runId ? [] : this.#outbox.all;
    const atWork = this.#atWork;
    const shown = runId ? [runId] : atWork.length + sending.length > 0 ? atWork : (this.#view.state?.unended ?? []);
    return this.#attempt(runId ? atOnce : this.#inTurn, () => {
      const ids = new Set([...shown, ...sending.flatMap((one) => one.runId ?? [])]);
      return Promise.all([...ids].map((id) => this.#command(id, { type: 'cancel' })));
    });
  }

  rename(title: string): Promise<boolean> {
    return this.#attempt(this.#inTurn, () => this.#connection.request(jsonOf('PATCH', { title })));
  }

  loadEarlier(): Promise<boolean> {
    const view = this.#view;
    const before = view.messages[0]?.id;
    return this.#attempt(atOnce, async () => {
      if (!view.hasEarlier || before === undefined) return;
      const query = new URLSearchParams({ limit: `${this.#options().limit}`, before });
      view.prepend(before, (await this.#connection.request({}, `${this.#url}?${query}`)) as ServedThread);
    });
  }

  get #atWork(): string[] {
    const { unended = [], waits = [] } = this.#view.state ?? {};
    return unended.filter((id) => !waits.some((wait) => rootOf(wait) === id));
  }

  #query(): string {
    const { limit, onEvent } = this.#options();
    const fields = [limit && `limit=${Math.max(limit, this.#view.messages.length)}`, onEvent && 'events=1'].filter(
      Boolean,
    );
    return fields.length > 0 ? `?${fields.join('&')}` : '';
  }

  #hear(update: ThreadUpdate): void {
    if (update.type === 'event') {
      const cursor = this.#cursors.get(update.runId) ?? new Cursor();
      this.#cursors.set(update.runId, cursor);
      const event = cursor.advance(update);
      // A listener that throws mustn't break the stream.
      if (event) queueMicrotask(() => this.#options().onEvent?.(event));
      return;
    }
    if (update.type === 'run' || update.type === 'thread')
      this.#outbox.hear(update, this.#view.state && this.#view.messages);
    this.#view.apply(update);
    if (update.type === 'state') {
      this.runTools();
      if (this.#isHidden) setTimeout(() => this.#restIfIdle(), LINGER_MS);
    }
    this.#onChange();
  }

  #expectEcho(outgoing: Outgoing): void {
    setTimeout(() => {
      if (this.#outbox.all.includes(outgoing) && this.#connection.status === 'live') this.refresh();
    }, ECHO_MS);
  }

  #lose(failure: unknown): void {
    this.#endLoading();
    this.#streamError = failure === undefined ? undefined : errorOf(failure);
    // What is on the screen belongs to a user who is no longer signed in.
    if (failure instanceof RemoteError && failure.status === 401) {
      this.#view = new ThreadView();
      this.#connection.forget();
    }
    this.#onChange();
  }

  #restIfIdle(): void {
    const { state } = this.#view;
    const isBusy =
      this.#atWork.length + this.#outbox.all.length > 0 || state?.waits.some(({ kind }) => kind === 'client');
    if (this.#isHidden && state && !isBusy) this.#connection.close();
  }

  #command(runId: string, command: Command): Promise<unknown> {
    const url = this.#url.replace(/threads\/[^/]+$/, `runs/${encodeURIComponent(runId)}`);
    return this.#connection.request(jsonOf('POST', { ...command, id: randomId() }), url);
  }

  async #attempt(
    schedule: (work: () => Promise<unknown>) => Promise<unknown>,
    work: () => Promise<unknown>,
  ): Promise<boolean> {
    this.#commandError = undefined;
    this.#onChange();
    try {
      await schedule(work);
      if (this.#connection.status !== 'live' && this.#connection.status !== 'opening') this.refresh();
      return true;
    } catch (thrown) {
      this.#commandError = errorOf(thrown);
      this.#isOutage = thrown instanceof RemoteError && isPassing(thrown) && thrown.status !== 429;
      return false;
    } finally {
      this.#onChange();
    }
  }
}

function atOnce(work: () => Promise<unknown>): Promise<unknown> {
  return work();
}

function randomId(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}

/** A child's id begins with its root's. */
function rootOf({ runId }: OpenWait): string {
  return runId.split('.')[0] as string;
}

function errorOf(thrown: unknown): ThreadError {
  if (!(thrown instanceof RemoteError)) return failureOf(thrown);
  return { ...failureOf(thrown), code: thrown.status === undefined ? 'unreachable' : `http_${thrown.status}` };
}

function jsonOf(method: string, body: object): RequestInit {
  return { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
}

function postOf(
  fields: Readonly<Record<string, string | JsonObject | undefined>>,
  files: readonly File[],
): RequestInit {
  if (files.length === 0) return jsonOf('POST', fields);
  const body = new FormData();
  for (const [name, value] of Object.entries(fields))
    if (value !== undefined) body.append(name, typeof value === 'string' ? value : JSON.stringify(value));
  for (const file of files) body.append('files', file);
  return { method: 'POST', body };
}
