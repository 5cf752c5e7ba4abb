// What passes between `loopLogic` and a runtime, apart from the public options.

import type { AnyActorRef } from 'xstate';
import type { Checkpoint } from '../../machines/loop/checkpoint.js';
import type { WatchedRun } from './options.js';
import type { Session } from './session/session.js';
import type { Watcher } from './watcher.js';

/** A run as a host's snapshot holds it. With a store, the store is the truth, and the snapshot holds no steps. */
export type SavedRun = {
  readonly id: string;
  readonly hasBegun: boolean;
  /** The run options have been asked for an `id`. */
  readonly isChosen?: true;
  readonly steps?: { readonly checkpoints: readonly Checkpoint[]; readonly seq: number };
};

export interface Hosting {
  /** The run's actors live in this one's system. */
  readonly actor: AnyActorRef;
  /** Is called before the session starts. */
  attach(session: Session, isStored: boolean): Watcher;
  readonly saved?: SavedRun;
}

/** The key of a `Hosting` among a run's options. */
export const HOSTING: unique symbol = Symbol('hosting');

export type Hosted = { readonly [HOSTING]?: Hosting };

/** By actor system. An inspector that is given to an app's machine watches the loops in it through this, whatever their runtime. */
export const hostWatchers: WeakMap<object, Set<(watched: WatchedRun) => Watcher | undefined>> = new WeakMap();
