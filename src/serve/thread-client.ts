// The client behind `useThread`, without React: it keeps one thread's state, and sends the page's commands.
import pLimit from 'p-limit';
import type { JsonObject } from '../../machines/json.js';
import type { Failure } from '../../machines/outcome.js';
import { toFailure } from '../define/json/failure.js';
import type { OpenWait } from '../run/session/waits.js';
import { EventCursor } from '../run/shared/cursor.js';
import type { ThreadMessage } from '../store/thread/messages.js';
import { type ClientTools, ToolRunner } from './client-tools.js';
import type { ConnectOptions } from './connect-run.js';
import type { Command, RemoteEvent, Reply, ServedThread, ThreadUpdate } from './protocol.js';
import { isPassing, RemoteError } from './receive.js';
import { ThreadConnection } from './thread-connection.js';
import { Outbox, type Outgoing } from './thread-outbox.js';
import { ThreadView } from './thread-view.js';

/**
 * The stream is reopened if it hasn't reported a stored message by this time. It is then dead, or was opened for a user
 * who has since signed out.
 */
const ECHO_MS = 2_000;
/** A hidden tab keeps its stream this long, since a run's last events come a moment after its ending. */
const LINGER_MS = 1_000;

/** Options for `useThread`. */
export interface ThreadOptions extends ConnectOptions {
  /**
   * Is called with each exposed event of the runs that haven't ended. Use it for what the state doesn't hold, such as
   * artifacts.
   */
  readonly onEvent?: (event: RemoteEvent) => void;
  /**
   * The functions that run the loop's client tools, by name. A call of a tool that has no function here stays in
   * `waits`, for you to answer with `respond`.
   *
   * Only one of a browser's tabs runs a call, and the tab that sent the message goes first. A call that a reload cuts
   * off runs again, and one that takes over three seconds may also start on the user's other device. So make each
   * function safe to repeat.
   */
  readonly tools?: ClientTools;
  /** How many of the latest messages to load, and how many more each `loadEarlier` adds. Defaults to all messages. */
  readonly limit?: number;
}

/** Options for one message that `useThread` sends. */
export interface SendOptions {
  /** Files to upload, which become the message's attachments. The handler's `maxUploadBytes` limits their size. */
  readonly files?: Iterable<File>;
  /**
   * The id of a user message to edit, or to regenerate if the text is the same. That message and all after it are
   * withdrawn, and their runs are cancelled.
   */
  readonly replace?: string;
  /**
   * The name of the loop that should answer. Defaults to the handler's first loop, or in an edit to the loop of the
   * replaced message.
   */
  readonly loop?: string;
  /** Any data for the handler's `runOptions`, which gets it as `body`. */
  readonly body?: JsonObject;
}

/**
 * An error in a thread's state. Its `code` is such as `http_429` if the server refused a request, and `unreachable` if
 * the server is out of reach. The error of a failed run has no `code`.
 */
export type ThreadError = Failure & { readonly code?: `http_${number}` | 'unreachable' };

/** What a page needs to draw a thread. `Vars` is the type of the exposed vars. */
export type ThreadState<Vars = JsonObject> = {
  /**
   * Is `running` while a message is being sent or a run is at work. Otherwise it is `loading` until the thread has
   * arrived, `waiting` if a wait is open, and `idle` if none is.
   */
  readonly status: 'loading' | 'idle' | 'running' | 'waiting';
  /**
   * The messages, the earliest first. One that is still being sent is here too, with an empty `runId`. An assistant's
   * `parts` change as its run works, and its `text` is set when the run ends.
   */
  readonly messages: readonly ThreadMessage[];
  /** The text of the answer that is streaming, or an empty string. The same text is in its message's `parts`. */
  readonly reply: string;
  /** The open waits, such as questions and approvals. Answer one with `respond`. */
  readonly waits: readonly OpenWait[];
  /** The vars that the handler's `expose.vars` names. */
  readonly vars?: Vars;
  /** The text of the latest `emit.status` in the run that is at work. */
  readonly statusText?: string;
  /** The thread's name, which `rename` changes. */
  readonly title?: string;
  /** Whether there are earlier messages for `loadEarlier` to load. */
  readonly hasEarlier: boolean;
  /**
   * Says why the latest command failed, why the thread can't be loaded, or why the last message's run failed, in that
   * order of precedence.
   */
  readonly error?: ThreadError;
  /** Is true while the stream or a command is being tried again. */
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
  /** How far `onEvent` has been told of each run, since a new stream repeats a run's events from its start. */
  readonly #cursors = new Map<string, EventCursor>();
  readonly #outbox = new Outbox();
  /** Commands go one at a time, so that they keep their order. */
  readonly #inTurn = pLimit(1);
  #view = new ThreadView();
  #commandError: ThreadError | undefined;
  #streamError: ThreadError | undefined;
  /**
   * Is true if the command failed only because of an outage. Its error is then cleared when the stream is live again.
   */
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
      respond: (wait, response) => this.#sendCommand(rootOf(wait), { type: 'respond', waitId: wait.waitId, response }),
    });
    this.#connection = new ThreadConnection(url, options, {
      onConnecting: () => this.#outbox.markDue(),
      query: () => this.#buildQuery(),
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
      reply: [...this.#atWork, ...unended].map((id) => view.joinReply(id)).find(Boolean) ?? '',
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

  /** Closes the stream. The thread's runs go on, and so does a message that is being sent. */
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

  /** Starts the client tools that have an open wait. Call it whenever the `tools` option may have changed. */
  runTools(): void {
    if (this.#isOpen) this.#tools.update(this.#view.state?.waits ?? [], this.#options().tools);
  }

  send(text: string, { files = [], replace, loop, body }: SendOptions = {}): Promise<boolean> {
    const id = createClientId();
    const attached = [...files];
    const attachments = attached.length > 0 ? attached.map(({ name }) => name) : undefined;
    const outgoing: Outgoing = { message: { id, role: 'user', text, runId: '', at: Date.now(), attachments }, replace };
    this.#outbox.add(outgoing);
    return this.#attempt(this.#inTurn, async () => {
      try {
        // The thread must load first. Only then can the stream tell this message from the old ones, and give its
        // events.
        await this.#loaded;
        const post = buildMessageRequest({ id, text, replace, loop, body }, attached);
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
      await this.#sendCommand(rootOf(wait), { type: 'respond', waitId, response });
    });
  }

  /** Without an id, it cancels the runs at work, or if there are none, those that wait. */
  cancel(runId?: string): Promise<boolean> {
    // The runs are chosen now, so that a Stop which is delayed can't cancel a later message.
    const sending = runId ? [] : this.#outbox.all;
    const atWork = this.#atWork;
    const shown = runId ? [runId] : atWork.length + sending.length > 0 ? atWork : (this.#view.state?.unended ?? []);
    return this.#attempt(runId ? atOnce : this.#inTurn, () => {
      const ids = new Set([...shown, ...sending.flatMap((one) => one.runId ?? [])]);
      return Promise.all([...ids].map((id) => this.#sendCommand(id, { type: 'cancel' })));
    });
  }

  rename(title: string): Promise<boolean> {
    return this.#attempt(this.#inTurn, () => this.#connection.request(buildJsonRequest('PATCH', { title })));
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

  #buildQuery(): string {
    const { limit, onEvent } = this.#options();
    const fields = [limit && `limit=${Math.max(limit, this.#view.messages.length)}`, onEvent && 'events=1'].filter(
      Boolean,
    );
    return fields.length > 0 ? `?${fields.join('&')}` : '';
  }

  #hear(update: ThreadUpdate): void {
    if (update.type === 'event') {
      const cursor = this.#cursors.get(update.runId) ?? new EventCursor();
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
    this.#streamError = failure === undefined ? undefined : toThreadError(failure);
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

  #sendCommand(runId: string, command: Command): Promise<unknown> {
    const url = this.#url.replace(/threads\/[^/]+$/, `runs/${encodeURIComponent(runId)}`);
    return this.#connection.request(buildJsonRequest('POST', { ...command, id: createClientId() }), url);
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
      this.#commandError = toThreadError(thrown);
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

function createClientId(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}

/** Returns the id of the wait's root run, with which a child's id begins. */
function rootOf({ runId }: OpenWait): string {
  return runId.split('.')[0] as string;
}

function toThreadError(thrown: unknown): ThreadError {
  if (!(thrown instanceof RemoteError)) return toFailure(thrown);
  return { ...toFailure(thrown), code: thrown.status === undefined ? 'unreachable' : `http_${thrown.status}` };
}

function buildJsonRequest(method: string, body: object): RequestInit {
  return { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
}

function buildMessageRequest(
  fields: Readonly<Record<string, string | JsonObject | undefined>>,
  files: readonly File[],
): RequestInit {
  if (files.length === 0) return buildJsonRequest('POST', fields);
  const body = new FormData();
  for (const [name, value] of Object.entries(fields))
    if (value !== undefined) body.append(name, typeof value === 'string' ? value : JSON.stringify(value));
  for (const file of files) body.append('files', file);
  return { method: 'POST', body };
}
