import { useEffect, useInsertionEffect, useMemo, useRef, useState, useSyncExternalStore } from 'react';
import type { Json, JsonObject } from '../../../machines/json.js';
import type { Reply } from '../../serve/protocol.js';
import type { AnyRun } from '../../serve/viewed-run.js';
import { idle, type LoopState } from './loop-state.js';
import { LoopStore, type StoreOptions } from './loop-store.js';

/** Options for `useLoop`. */
export interface UseLoopOptions<Args extends unknown[] = []> extends StoreOptions {
  /**
   * Starts a run on mount, and another whenever one of these values changes. Arrays and plain objects are compared by
   * their content. It needs an `open` that takes no arguments. Without it, no run starts until you call `start`.
   */
  readonly startOn?: [] extends Args ? readonly unknown[] : never;
}

/**
 * The functions that `useLoop` returns. They keep their identity between renders, and never reject. If a command is
 * refused, it resolves to false and `error` says why.
 */
export interface LoopControls<Args extends unknown[] = []> {
  /** Starts a run in place of the current one, by calling `open` with these arguments. */
  start(...args: Args): void;
  /** Cancels the current run. Resolves to false if there is none. */
  cancel(): Promise<boolean>;
  /** Adds a user message to the run while it works. Resolves to false if the run is already ending. */
  steer(text: string): Promise<boolean>;
  /** Answers the open wait that has this id. Resolves to false if the reply is refused. */
  respond(waitId: string, reply: Reply): Promise<boolean>;
  /** Lets go of the current run as an unmount would, and sets `status` back to `idle`. */
  reset(): void;
}

/** What `useLoop` returns: the run's state, and the functions that control it. */
export type UseLoop<Vars = JsonObject, Output = Json, Args extends unknown[] = []> = LoopState<Vars, Output> &
  LoopControls<Args>;

/**
 * Follows one run in a React component. `open` starts the run and returns it, or a promise of it: a local run from
 * `runtime.run`, or a remote one from `connectRun`. For a conversation, use `useThread` instead.
 *
 * It needs React 18 or later. StrictMode starts only one run, and rendering on a server starts none. Events that come
 * within 30 ms cause one render.
 *
 * @example
 * ```tsx
 * import { connectRun } from 'loopchart';
 * import { useLoop } from 'loopchart/react';
 *
 * export function Report({ id }: { id: string }) {
 *   const { answer, error } = useLoop(() => connectRun(`/runs/${id}`), { startOn: [id] });
 *   return <pre>{error?.message ?? answer}</pre>;
 * }
 * ```
 */
export function useLoop<Vars, Output, Args extends unknown[]>(
  open: (...args: Args) => AnyRun<Vars, Output> | Promise<AnyRun<Vars, Output>>,
  options: UseLoopOptions<NoInfer<Args>> = {},
): UseLoop<Vars, Output, Args> {
  const [store] = useState(() => new LoopStore());
  const latestOpen = useRef(open);
  // An insertion effect runs first, before any other effect of this component or a child can call `start`.
  useInsertionEffect(() => {
    latestOpen.current = open;
    store.options = options;
  });

  const controls = useMemo(
    (): LoopControls<Args> => ({
      start: (...args) => store.start(() => latestOpen.current(...args) as AnyRun | Promise<AnyRun>),
      cancel: () => store.control((run) => run.cancel()),
      steer: (text) => store.control((run) => run.steer(text)),
      respond: (waitId, reply) => store.control((run) => run.respond(waitId, reply)),
      reset: () => store.reset(),
    }),
    [store],
  );

  useEffect(() => store.mount(), [store]);
  const { startOn } = options;
  const startedOn = useRef<readonly unknown[]>(undefined);
  // `startOn` is compared here, since React's own list of dependencies must be present at every render or at none.
  useEffect(() => {
    if (startOn && (store.wasUnmounted || !isSame(startOn, startedOn.current)))
      controls.start(...([] as unknown[] as Args));
    startedOn.current = startOn;
  });

  const state = useSyncExternalStore(store.states.subscribe, store.states.getState, () => idle) as LoopState<
    Vars,
    Output
  >;
  return useMemo(() => ({ ...state, ...controls }), [state, controls]);
}

/**
 * Compares arrays and plain objects by content. An object literal is new at each render, and mustn't start a new run
 * each time.
 */
function isSame(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (!isPlain(a) || !isPlain(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => key in b && isSame(a[key], b[key]));
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return Array.isArray(value) || (Object(value) === value && Object.getPrototypeOf(value) === Object.prototype);
}
