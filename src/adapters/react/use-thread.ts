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
}

export type UseThread<Vars = JsonObject> = ThreadState<Vars> & ThreadControls;

/**
 * A conversation that `createHandler` serves at this URL, such as `/api/threads/42`. Its runs go on after an unmount.
 * Messages from another tab appear when this one gets the focus.
 */
export function useThread<Vars = JsonObject>(url: string | URL, options: ThreadOptions = {}): UseThread<Vars> {
  const latest = useRef(options);
  useInsertionEffect(() => {
    latest.current = options;
  });
  const href = String(url);
  const store = useMemo(() => threadStore(href, () => latest.current), [href]);
  useEffect(store.mount, [store]);
  const state = useSyncExternalStore(store.states.subscribe, store.states.getState, () => loading) as ThreadState<Vars>;
  return useMemo(() => ({ ...state, ...store.controls }), [state, store]);
}

interface ThreadStore {
  readonly controls: ThreadControls;
  readonly states: BatchedStore<ThreadState>;
  mount(): () => void;
}

function threadStore(url: string, options: () => ThreadOptions): ThreadStore {
  const states = new BatchedStore(loading, (): ThreadState => client.state);
  const client = new ThreadClient(url, options, states.publishSoon);
  const { publish } = states;

  return {
    states,
    controls: {
      send(text, sendOptions) {
        const sent = client.send(text, sendOptions);
        publish();
        return sent.finally(publish);
      },
      respond: (waitId, reply) => client.respond(waitId, reply).finally(publish),
      cancel: () => client.cancel().finally(publish),
    },
    mount() {
      // Another tab may have added to the thread meanwhile.
      const refresh = (): void => void client.refresh();
      const events = ['focus', 'online'];
      for (const type of events) globalThis.addEventListener?.(type, refresh);
      client.open();
      return () => {
        for (const type of events) globalThis.removeEventListener?.(type, refresh);
        client.close();
      };
    },
  };
}
