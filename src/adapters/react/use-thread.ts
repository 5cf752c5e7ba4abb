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

/** They keep their identity while the URL stays, and never reject: a refusal gives false, and is told in `error`. */
export interface ThreadControls {
  /** True once the message is stored. It is in `messages` at once, and leaves again if it is refused. */
  send(text: string, options?: SendOptions): Promise<boolean>;
  respond(waitId: string, reply: Reply): Promise<boolean>;
  /** Cancels the run at work, or if there is none, those that wait. */
  cancel(): Promise<boolean>;
  /** Cancels only the run of this id, which its messages have as `runId`. */
  cancel(runId: string): Promise<boolean>;
  rename(title: string): Promise<boolean>;
  /** Adds the `limit` messages before those that are loaded. */
  loadEarlier(): Promise<boolean>;
}

export type UseThread<Vars = JsonObject> = ThreadState<Vars> & ThreadControls;

/**
 * A conversation that `createHandler` serves at this URL, such as `/api/threads/42`. Its runs go on after an unmount.
 * It starts afresh when the `headers` change, since they may name another user.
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
    // As a click's handler, it is given an event.
    cancel: (runId?: unknown) => act((client) => client.cancel(typeof runId === 'string' ? runId : undefined)),
    rename: (title) => act((client) => client.rename(title)),
    loadEarlier: () => act((client) => client.loadEarlier()),
  };
  const bound = { store, controls };
  return bound;
}
