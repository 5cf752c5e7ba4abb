// One thread of `createHandler`, as a page shows it.
import pLimit from 'p-limit';
import type { JsonObject } from '../../machines/json.js';
import type { Failure } from '../../machines/outcome.js';
import { ANSWER_NODE } from '../define/events.js';
import { failureOf } from '../define/json/failure.js';
import type { OpenWait } from '../run/session/waits.js';
import type { AssistantMessage, ThreadMessage, UserMessage } from '../store/thread/messages.js';
import { type ConnectOptions, connectRun, MAX_RETRIES, type RemoteRun } from './connect-run.js';
import type { RemoteEvent, Reply, ServedThread } from './protocol.js';
import { isPassing, pauseAfter, RemoteError, refusalOf } from './receive.js';
import type { RunView } from './view.js';
import { ViewedRun } from './viewed-run.js';

export interface ThreadOptions extends ConnectOptions {
  /** Gets every event of the runs that haven't ended, for what the state doesn't hold. */
  readonly onEvent?: (event: RemoteEvent) => void;
}

export interface SendOptions {
  /** Uploads, which become the message's attachments. */
  readonly files?: Iterable<File>;
  /** To edit or regenerate: the id of a user message. It and all after it are withdrawn. */
  readonly replace?: string;
  /** One of the handler's loops: its first unless set. */
  readonly loop?: string;
}

export type ThreadState<Vars = JsonObject> = {
  readonly status: 'loading' | 'idle' | 'running' | 'waiting';
  /** With those that are being sent, whose `runId` is empty. An answer's text is here once its run has ended. */
  readonly messages: readonly ThreadMessage[];
  /** The answer that is streaming, so far. */
  readonly reply: string;
  readonly waits: readonly OpenWait[];
  /** The exposed ones. */
  readonly vars?: Vars;
  /** The latest `emit.status` of the run at work. */
  readonly statusText?: string;
  /** Why the thread is out of reach, the latest command was refused, or the latest run failed. */
  readonly error?: Failure;
  /** A connection has dropped, and is being tried again. */
  readonly reconnecting: boolean;
};

export const loading: ThreadState = { status: 'loading', messages: [], reply: '', waits: [], reconnecting: false };

type Sending = { readonly message: UserMessage; readonly replace?: string };

export class ThreadClient {
  readonly #url: string;
  readonly #options: () => ThreadOptions;
  readonly #onChange: () => void;
  readonly #followed = new Map<string, ViewedRun<RemoteRun>>();
  #thread: ServedThread | undefined;
  #sending: readonly Sending[] = [];
  #error: Failure | undefined;
  #isRetrying = false;
  #isOpen = false;
  /** Sends and reads go one at a time, so that messages keep their order, and none shows as both sent and being sent. */
  readonly #queue = pLimit(1);

  /** `url` is the thread's: `<basePath>/threads/<id>`. */
  constructor(url: string, options: () => ThreadOptions, onChange: () => void) {
    if (!/\/threads\/[^/]+$/.test(url)) throw new TypeError(`A thread's URL ends in /threads/<id>, unlike "${url}".`);
    this.#url = url;
    this.#options = options;
    this.#onChange = onChange;
  }

  get state(): ThreadState {
    if (!this.#thread && this.#sending.length === 0)
      return { ...loading, error: this.#error, reconnecting: this.#isRetrying };
    const followed = [...this.#followed].filter(([, { hasEvents }]) => hasEvents);
    const views = new Map(followed.map(([id, { view }]) => [id, view]));
    let messages = withResults(this.#thread?.messages ?? [], views);
    for (const { message, replace } of this.#sending) {
      const index = messages.findIndex(({ id }) => id === replace);
      messages = [...(index < 0 ? messages : messages.slice(0, index)), message];
    }
    const unended = unendedIn(messages);
    const waitsOf = (id: string): readonly OpenWait[] =>
      views.get(id)?.waits ?? this.#thread?.waits.filter(({ runId }) => runId.split('.')[0] === id) ?? [];
    const atWork = unended.filter((id) => waitsOf(id).length === 0);
    const shown = [...atWork, ...unended].flatMap((id) => views.get(id) ?? []);
    const waits = unended.flatMap(waitsOf);
    return {
      status: atWork.length > 0 ? 'running' : waits.length > 0 ? 'waiting' : 'idle',
      messages,
      reply: shown.map(answerOf).find(Boolean) ?? '',
      waits,
      vars: [...views.values()].findLast(({ vars, iteration }) => vars && iteration > 0)?.vars ?? this.#thread?.vars,
      statusText: shown[0]?.statusText,
      error: this.#error,
      reconnecting: this.#isRetrying || [...this.#followed.values()].some(({ isReconnecting }) => isReconnecting),
    };
  }

  open(): void {
    this.#isOpen = true;
    void this.refresh();
  }

  /** Its runs go on, and so does a message that is on its way. */
  close(): void {
    this.#isOpen = false;
    for (const { run } of this.#followed.values()) run.detach();
    this.#followed.clear();
  }

  refresh(): Promise<boolean> {
    return this.#inTurn(() => this.#read());
  }

  send(text: string, { files = [], replace, loop }: SendOptions = {}): Promise<boolean> {
    const id = crypto.getRandomValues(new Uint32Array(4)).join('-');
    const attached = [...files];
    const attachments = attached.length > 0 ? attached.map(({ name }) => name) : undefined;
    const sending: Sending = { message: { id, role: 'user', text, runId: '', at: Date.now(), attachments }, replace };
    this.#sending = [...this.#sending, sending];
    this.#error = undefined;
    this.#onChange();
    return this.#inTurn(async () => {
      try {
        const { runId } = (await this.#request('/messages', postOf({ id, text, replace, loop }, attached))) as {
          runId: string;
        };
        // Also if it has ended by now, for its events and its error.
        if (this.#isOpen) this.#follow(runId);
        // The message is stored, whatever comes of this.
        await this.#read(sending).catch((thrown: unknown) => (this.#error = failureOf(thrown)));
      } finally {
        this.#sending = this.#sending.filter((other) => other !== sending);
      }
    });
  }

  respond(waitId: string, reply: Reply): Promise<boolean> {
    const wait = this.state.waits.find((open) => open.waitId === waitId);
    const followed = this.#followed.get(wait?.runId.split('.')[0] ?? '');
    this.#error = undefined;
    return this.#attempt(
      () => followed?.run.respond(waitId, reply) ?? Promise.reject(new RemoteError('No such wait is open.')),
    );
  }

  /** Cancels the runs at work, or if there are none, those that wait. */
  cancel(): Promise<boolean> {
    this.#error = undefined;
    return this.#inTurn(() => {
      const unended = [...this.#followed.values()].filter(({ view }) => !view.result);
      const atWork = unended.filter(({ view }) => view.waits.length === 0);
      return Promise.all((atWork.length > 0 ? atWork : unended).map(({ run }) => run.cancel()));
    });
  }

  async #read(sent?: Sending): Promise<void> {
    if (!this.#isOpen) return;
    const thread = await this.#request('', {}).catch((thrown: unknown) =>
      thrown instanceof RemoteError && thrown.status === 404 ? { messages: [], waits: [] } : Promise.reject(thrown),
    );
    this.#thread = thread as ServedThread;
    this.#sending = this.#sending.filter((other) => other !== sent);
    const unended = this.#isOpen ? unendedIn(this.#thread.messages) : [];
    for (const [id, { run, result }] of this.#followed) {
      // This read may have begun before the run ended.
      const isDone = result !== undefined && (result.reason === 'detached' || !unended.includes(id));
      if (!isDone && this.#thread.messages.some(({ runId }) => runId === id)) continue;
      this.#followed.delete(id);
      run.detach();
    }
    for (const id of unended) this.#follow(id);
  }

  #follow(id: string): void {
    if (this.#followed.has(id)) return;
    const url = this.#url.replace(/threads\/[^/]+$/, `runs/${encodeURIComponent(id)}`);
    const run = connectRun(url, { maxRetries: this.#options().maxRetries, fetch: (to, init) => this.#fetch(to, init) });
    const followed: ViewedRun<RemoteRun> = new ViewedRun(run, {
      onChange: this.#onChange,
      onEvent: (event) => this.#options().onEvent?.(event),
      onResult: ({ reason, error }) => {
        if (this.#followed.get(id) !== followed) return;
        this.#error = error ?? this.#error;
        // One that is out of reach is followed again by the next read, which something else must cause.
        if (reason !== 'detached') void this.refresh();
      },
    });
    this.#followed.set(id, followed);
  }

  /** Tries again while the server is out of reach. A message has an id, so it can't arrive twice. */
  async #request(path: string, init: RequestInit): Promise<unknown> {
    try {
      for (let failures = 1; ; failures++) {
        try {
          const response = await this.#fetch(this.#url + path, init);
          if (!response.ok) throw await refusalOf(response);
          return await response.json();
        } catch (thrown) {
          const mayPass = !(thrown instanceof RemoteError) || isPassing(thrown);
          if (!mayPass || failures > (this.#options().maxRetries ?? MAX_RETRIES) || (!this.#isOpen && !init.body))
            throw thrown;
        }
        this.#isRetrying = true;
        this.#onChange();
        await pauseAfter(failures);
      }
    } finally {
      this.#isRetrying = false;
    }
  }

  #fetch(url: string | URL, init: RequestInit): Promise<Response> {
    const { headers, fetch: send = fetch } = this.#options();
    return send(url, { ...init, headers: { ...headers, ...init.headers } });
  }

  #inTurn(work: () => Promise<unknown>): Promise<boolean> {
    return this.#queue(() => this.#attempt(work));
  }

  async #attempt(work: () => Promise<unknown>): Promise<boolean> {
    try {
      await work();
      return true;
    } catch (thrown) {
      this.#error = failureOf(thrown);
      return false;
    } finally {
      this.#onChange();
    }
  }
}

function postOf(fields: Readonly<Record<string, string | undefined>>, files: readonly File[]): RequestInit {
  if (files.length === 0)
    return { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(fields) };
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) body.append(name, value);
  for (const file of files) body.append('files', file);
  return { method: 'POST', body };
}

function unendedIn(messages: readonly ThreadMessage[]): string[] {
  const unended = new Set(messages.map(({ runId }) => runId));
  for (const message of messages)
    if (message.role === 'assistant' && message.status !== 'running' && message.status !== 'waiting')
      unended.delete(message.runId);
  return [...unended];
}

function answerOf({ streams }: RunView): string {
  return streams.flatMap(({ nodeId, depth, text }) => (nodeId === ANSWER_NODE && depth === 0 ? text : [])).join('');
}

/** An answer moves from `reply` to the messages in one change, before the thread is read again. */
function withResults(stored: readonly ThreadMessage[], views: ReadonlyMap<string, RunView>): readonly ThreadMessage[] {
  let messages = stored;
  for (const [runId, { result }] of views) {
    const index = messages.findLastIndex((message) => message.runId === runId);
    const last = messages[index];
    if (!result || !last) continue;
    const { answer: text = '', status, reason, output } = result;
    const known = last.role === 'assistant' ? last : undefined;
    const start = { id: `${runId}:answer`, role: 'assistant', runId, at: last.at, actions: [], parts: [] } as const;
    const answer: AssistantMessage = { ...start, ...known, text, status, reason, output };
    messages = messages.toSpliced(known ? index : index + 1, known ? 1 : 0, answer);
  }
  return messages;
}
