// What passes between `loopLogic` and a runtime, apart from the public options.

import type { AnyActorRef } from 'xstate';
import type { Checkpoint } from '../../machines/loop/checkpoint.js';
import type { WatchedRun } from './options.js';
import type { Session } from './session/session.js';
import type { Watcher } from './watcher.js';

/**
 * A run as the snapshot of an app's machine holds it. If the runtime has a store, the steps are there and not in the
 * snapshot.
 */
export type SavedRun = {
  readonly id: string;
  readonly hasBegun: boolean;
  /** Set once the id is final, which is after the run options have been asked for one. */
  readonly isChosen?: true;
  readonly steps?: { readonly checkpoints: readonly Checkpoint[]; readonly seq: number };
};

export interface Hosting {
  /** The `loopLogic` actor. The run's actors live in its system. */
  readonly actor: AnyActorRef;
  /** Is called before the session starts. */
  attach(session: Session, isStored: boolean): Watcher;
  readonly saved?: SavedRun;
}

/** The key of a `Hosting` among a run's options. */
export const HOSTING: unique symbol = Symbol('hosting');

export type Hosted = { readonly [HOSTING]?: Hosting };

/**
 * The watchers for each actor system. An inspector that is given to an app's machine adds one here, to watch the loops
 * in that machine whatever their runtime.
 */
export const hostWatchers: WeakMap<object, Set<(watched: WatchedRun) => Watcher | undefined>> = new WeakMap();
