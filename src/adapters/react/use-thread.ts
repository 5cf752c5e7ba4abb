import { useEffect, useInsertionEffect, useMemo, useRef, useSyncExternalStore } from 'react';
import type { JsonObject } from '../../../machines/json.js';
import type { Reply } from '../../serve/protocol.js';
import {
  loading,
  type SendOptions,
  ThreadClient,
  type ThreadOptions,
  type ThreadState,
} from '../../serve/thread-client.js';
import { BatchedStore } from './batched-store.js';

/**
 * The functions that `useThread` returns. They keep their identity while the URL stays the same, and never reject.
 *
 * While the server is out of reach, a command is tried again up to `maxRetries` times, and applies only once. If it is
 * refused or given up, it resolves to false and `error` says why.
 */
export interface ThreadControls {
  /**
   * Sends a user message, and resolves to true once the server has stored it. The message is in `messages` at once. If
   * this resolves to false, the message has been removed again, so put its text back in your input.
   */
  send(text: string, options?: SendOptions): Promise<boolean>;
  /**
   * Answers an open wait. A question takes `{ text }`, and a client tool `{ result }` or `{ error }`. An approval takes
   * `{ approved, reason? }`, and also `params` if the action is `editable`.
   */
  respond(waitId: string, reply: Reply): Promise<boolean>;
  /**
   * Cancels the runs that work or queue, or if there are none, those that wait. What had streamed stays in the
   * message's `parts`.
   */
  cancel(): Promise<boolean>;
  /** Cancels only the run with this id, which is the `runId` of its messages. */
  cancel(runId: string): Promise<boolean>;
  /** Sets the thread's title, which must have 1 to 200 characters. */
  rename(title: string): Promise<boolean>;
  /** Loads up to `limit` messages from before those in `messages`. It does nothing unless `hasEarlier` is true. */
  loadEarlier(): Promise<boolean>;
}

/** What `useThread` returns: the thread's state, and the functions that control it. */
export type UseThread<Vars = JsonObject> = ThreadState<Vars> & ThreadControls;

/**
 * Shows a conversation that `createHandler` serves at this URL, such as `/api/threads/42`. The thread needn't exist
 * yet, and its runs go on after an unmount. It needs React 18 or later.
 *
 * The hook starts afresh when the `headers` change, since they may name another user. To renew one user's token without
 * that, set the header in your own `fetch` option.
 *
 * Each hook holds one connection, which a hidden tab gives up while no run is at work. Over HTTP/1.1 a browser has six
 * connections to a host, so use HTTP/2 if more than five threads may be in sight at once.
 *
 * @example
 * ```tsx
 * import { useThread } from 'loopchart/react';
 *
 * export function Chat({ id }: { id: string }) {
 *   const { messages, reply, send } = useThread(`/api/threads/${id}`);
 *   return (
 *     <div>
 *       {messages.map((message) => <p key={message.id}>{message.text}</p>)}
 *       <p>{reply}</p> <button onClick={() => send('Hello.')}>Send</button>
 *     </div>
 *   );
 * }
 * ```
 */
export function useThread<Vars = JsonObject>(url: string | URL, options: ThreadOptions = {}): UseThread<Vars> {
  const latest = useRef(options);
  useInsertionEffect(() => {
    latest.current = options;
  });
  const href = String(url);
  const headersJson = JSON.stringify(options.headers ?? {});
  const store = useMemo(() => {
    // A message that is still on its way keeps the headers that it was sent with.
    const headers = JSON.parse(headersJson) as ThreadOptions['headers'];
    return createStore(href, () => ({ ...latest.current, headers }));
  }, [href, headersJson]);
  // The controls outlast a change of the headers.
  const bound = useMemo(() => bindControls(store), [href]);
  useInsertionEffect(() => {
    bound.store = store;
  }, [bound, store]);
  useEffect(() => store.client.runTools());
  useEffect(store.mount, [store]);
  const state = useSyncExternalStore(store.states.subscribe, store.states.getState, () => loading) as ThreadState<Vars>;
  return useMemo(() => ({ ...state, ...bound.controls }), [state, bound]);
}

interface ThreadStore {
  readonly client: ThreadClient;
  readonly states: BatchedStore<ThreadState>;
  mount(): () => void;
}

function createStore(url: string, options: () => ThreadOptions): ThreadStore {
  const states = new BatchedStore(loading, (): ThreadState => client.state);
  const client = new ThreadClient(url, options, states.publishSoon);

  function mount(): () => void {
    const page = globalThis.document as Document | undefined;
    const refresh = (): void => client.refresh();
    const noteVisibility = (): void => client.setHidden(page?.hidden ?? false);
    const events = ['focus', 'online'];
    for (const type of events) globalThis.addEventListener?.(type, refresh);
    page?.addEventListener('visibilitychange', noteVisibility);
    client.open();
    noteVisibility();
    return () => {
      for (const type of events) globalThis.removeEventListener?.(type, refresh);
      page?.removeEventListener('visibilitychange', noteVisibility);
      client.close();
    };
  }

  return { client, states, mount };
}

/** The controls act on whichever store the result holds when they are called. */
function bindControls(store: ThreadStore): { store: ThreadStore; readonly controls: ThreadControls } {
  const act = (action: (client: ThreadClient) => Promise<boolean>): Promise<boolean> => {
    const { client, states } = bound.store;
    const done = action(client);
    states.publish();
    return done.finally(states.publish);
  };
  const controls: ThreadControls = {
    send: (text, options) => act((client) => client.send(text, options)),
    respond: (waitId, reply) => act((client) => client.respond(waitId, reply)),
    // When `cancel` is a click's handler, its argument is the event and not an id.
    cancel: (runId?: unknown) => act((client) => client.cancel(typeof runId === 'string' ? runId : undefined)),
    rename: (title) => act((client) => client.rename(title)),
    loadEarlier: () => act((client) => client.loadEarlier()),
  };
  const bound = { store, controls };
  return bound;
}
