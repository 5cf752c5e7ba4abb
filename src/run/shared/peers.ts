// Talks to the other processes that share the store. It sends this runtime's live events to followers, and carries
// commands both ways.
import { startDeadline, unlessAborted } from '../../define/abort.js';
import { runKey, type Store } from '../../store/store.js';
import type { Command } from '../command.js';
import type { Committed } from '../journal.js';
import { RespondError } from '../session/waits.js';
import { type Batch, Broadcaster } from './broadcaster.js';
import { createReceiver, send } from './messages.js';

/**
 * The key on which all owners listen, which no run has. They share one, so that a run that nobody follows costs no
 * subscription.
 */
export const OWNERS = runKey('');
const REPLY_MS = 400;

type CommandReply = { readonly taken?: boolean; readonly refusal?: Pick<RespondError, 'message' | 'code'> };

export type Message =
  | { readonly kind: 'follow'; readonly runId: string; readonly isBehind: boolean }
  | { readonly kind: 'command'; readonly runId: string; readonly command: Command }
  | ({ readonly kind: 'verdict'; readonly id: string } & CommandReply);

/** A run that this process is at work on. */
export interface Owned {
  readonly broadcaster: Broadcaster | undefined;
  /** Resolves to undefined if this process turns out not to own the run. */
  obey(command: Command): Promise<boolean | undefined>;
}

/** Follows a run that is in its own process. */
export interface Follower {
  hear(batch: Batch): void;
  take(committed: Committed): void;
}

export class Peers {
  readonly #store: Store;
  readonly #owned: (id: string) => Owned | undefined;
  readonly #followers = new Map<string, Set<Follower>>();
  readonly #asking = new Map<string, Set<(verdict: CommandReply) => void>>();
  #listeners = 0;
  #subscription: Promise<(() => void) | undefined> | undefined;

  constructor(store: Store, owned: (id: string) => Owned | undefined = () => undefined) {
    this.#store = store;
    this.#owned = owned;
  }

  isHere(id: string): boolean {
    return this.#owned(id) !== undefined;
  }

  /** Makes the watcher that sends a run's followers, here and elsewhere, the events that the store doesn't have yet. */
  createBroadcaster(id: string): Broadcaster {
    const tellHere = (batch: Batch): void => {
      for (const follower of this.#followers.get(id) ?? []) follower.hear(batch);
    };
    return new Broadcaster(tellHere, (batch) => void send(this.#store, runKey(id), batch));
  }

  tellCommitted(id: string, committed: Committed): void {
    for (const follower of this.#followers.get(id) ?? []) follower.take(committed);
  }

  /**
   * Subscribes to a run's batches and commits while the run is in this process. Those of other processes come through
   * the store, on the run's key.
   */
  followHere(id: string, follower: Follower): () => void {
    return addTo(this.#followers, id, follower);
  }

  /**
   * Asks a run's owner, in whichever process, to send batches. With `isBehind`, it sends all the events since its last
   * step again.
   */
  want(runId: string, isBehind: boolean): void {
    const owned = this.#owned(runId);
    if (!owned) void send(this.#store, OWNERS, { kind: 'follow', runId, isBehind });
    else if (isBehind) owned.broadcaster?.repeatHere();
  }

  /**
   * Sends a command to the run's owner in another process. Resolves to whether it was taken, or to undefined if no
   * owner answered in time.
   */
  async ask(runId: string, command: Command): Promise<boolean | undefined> {
    const stops = [this.listen()];
    try {
      await this.#subscription;
      const timer = startDeadline(REPLY_MS, 'The command');
      const replied = new Promise<CommandReply>((resolve) =>
        stops.push(timer.clear, addTo(this.#asking, command.id, resolve)),
      );
      void send(this.#store, OWNERS, { kind: 'command', runId, command });
      const { taken, refusal } = await unlessAborted(() => replied, timer.signal).catch((): CommandReply => ({}));
      if (refusal) throw new RespondError(refusal.message, refusal.code);
      return taken;
    } finally {
      for (const stop of stops) stop();
    }
  }

  /** Hears the other processes until the function that it returns is called. */
  listen(): () => void {
    this.#listeners++;
    const hear = createReceiver<Message>((message) => this.#receive(message));
    // A failure to subscribe isn't reported, since the run's own writes will fail too. The next listener tries again.
    this.#subscription ??= (async () => this.#store.subscribe(OWNERS, hear))().catch(
      () => (this.#subscription = undefined),
    );
    return () => {
      if (--this.#listeners > 0) return;
      void this.#subscription?.then((stop) => stop?.());
      this.#subscription = undefined;
    };
  }

  #receive(message: Message): void {
    if (message.kind === 'verdict') for (const tell of this.#asking.get(message.id) ?? []) tell(message);
    else if (message.kind === 'follow') this.#owned(message.runId)?.broadcaster?.want(message.isBehind);
    else if (message.kind === 'command') void this.#answer(message.runId, message.command);
  }

  /**
   * Applies another process's command, and replies. After any failure but a refused response it sends no reply, so that
   * the sender tries again wherever the run is by then.
   */
  async #answer(runId: string, command: Command): Promise<void> {
    const reply = (verdict: CommandReply): Promise<void> =>
      send(this.#store, OWNERS, { kind: 'verdict', id: command.id, ...verdict });
    try {
      const taken = await this.#owned(runId)?.obey(command);
      if (taken !== undefined) await reply({ taken });
    } catch (thrown) {
      if (thrown instanceof RespondError) await reply({ refusal: { message: thrown.message, code: thrown.code } });
    }
  }
}

function addTo<Item>(sets: Map<string, Set<Item>>, key: string, item: Item): () => void {
  const set = sets.get(key) ?? new Set();
  sets.set(key, set.add(item));
  return () => void (set.delete(item) && set.size === 0 && sets.delete(key));
}
