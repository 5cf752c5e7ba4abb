// A runtime's line to the others on its store: it tells followers of its runs' events, and takes commands for them.
import { deadline, sleep, unlessAborted } from '../../define/abort.js';
import type { AnyLoop } from '../../define/context.js';
import { failureOf } from '../../define/json/failure.js';
import type { WaitResponse } from '../../states/work/perform.js';
import { runKey, type Store, StoreError } from '../../store/store.js';
import type { Journal } from '../journal.js';
import type { Run } from '../run.js';
import { RespondError } from '../session/waits.js';
import type { Watcher } from '../watcher.js';
import { receiver, send } from './messages.js';
import { type Batch, Tail } from './tail.js';

/** No run has this id. One key serves them all, so that a run that nobody follows costs no subscription. */
export const OWNERS = runKey('');
const REPLY_MS = 400;
const MAX_REMEMBERED = 1_000;

export type Control =
  | { readonly type: 'cancel' }
  | { readonly type: 'steer'; readonly text: string }
  | { readonly type: 'respond'; readonly waitId: string; readonly response: WaitResponse };

type Verdict = { readonly taken?: boolean; readonly refusal?: string };

export type Message =
  | { readonly kind: 'follow'; readonly runId: string; readonly isBehind: boolean }
  | { readonly kind: 'control'; readonly runId: string; readonly id: string; readonly control: Control }
  | ({ readonly kind: 'verdict'; readonly id: string } & Verdict);

export type Respond = (loop: AnyLoop, runId: string, waitId: string, response: WaitResponse) => Promise<Run>;

export interface Held {
  readonly run: Run;
  readonly loop: AnyLoop;
  readonly journal: Journal;
  readonly tail: Tail;
  isAtWork: boolean;
}

export class Peers {
  readonly #store: Store;
  readonly #respond: Respond;
  readonly #held = new Map<string, Held>();
  readonly #followers = new Map<string, Set<(batch: Batch) => void>>();
  readonly #asking = new Map<string, (verdict: Verdict) => void>();
  /** A command whose verdict was lost or late comes again, and mustn't apply twice. */
  readonly #verdicts = new Map<string, Promise<Verdict>>();
  #listeners = 0;
  #subscription: Promise<(() => void) | undefined> | undefined;

  constructor(store: Store, respond: Respond) {
    this.#store = store;
    this.#respond = respond;
  }

  held(id: string): Held | undefined {
    return this.#held.get(id);
  }

  watcher(run: Run, loop: AnyLoop, journal: Journal): Watcher {
    const { id } = run;
    const tail = new Tail(
      (batch) => {
        for (const follower of this.#followers.get(id) ?? []) follower(batch);
      },
      (batch) => void send(this.#store, runKey(id), batch),
    );
    const held: Held = { run, loop, journal, tail, isAtWork: false };
    const setAtWork = (isAtWork: boolean): void => {
      if (isAtWork && !held.isAtWork) void this.#listen();
      else if (held.isAtWork && !isAtWork) this.#stopListening();
      held.isAtWork = isAtWork;
    };
    this.#held.set(id, held);
    setAtWork(true);
    return {
      event: (event) => tail.add(event),
      checkpoint({ cause }) {
        // A waiting run that is only looked at stores nothing.
        if (cause !== 'run.restored') tail.stepped();
        setAtWork(true);
      },
      parked: () => setAtWork(false),
      end: () => {
        setAtWork(false);
        if (this.#held.get(id) === held) this.#held.delete(id);
      },
    };
  }

  /** For the batches of a run while it is in this process. The others' come on the run's key. */
  followHere(id: string, follower: (batch: Batch) => void): () => void {
    const followers = this.#followers.get(id) ?? new Set();
    this.#followers.set(id, followers.add(follower));
    return () => void (followers.delete(follower) && followers.size === 0 && this.#followers.delete(id));
  }

  /** Asks the owner, wherever it is, for batches. One who `isBehind` gets all since the last step again. */
  want(runId: string, isBehind: boolean): void {
    const held = this.#held.get(runId);
    if (!held?.isAtWork) void send(this.#store, OWNERS, { kind: 'follow', runId, isBehind });
    else if (isBehind) held.tail.repeatHere();
  }

  /** Whether the owner took the command, or nothing if none answered in time. */
  async ask(runId: string, id: string, control: Control): Promise<boolean | undefined> {
    await this.#listen();
    const timer = deadline(REPLY_MS, 'The command');
    try {
      const replied = new Promise<Verdict>((resolve) => this.#asking.set(id, resolve));
      void send(this.#store, OWNERS, { kind: 'control', runId, id, control });
      const { taken, refusal } = await unlessAborted(() => replied, timer.signal).catch((): Verdict => ({}));
      if (refusal !== undefined) throw new RespondError(refusal);
      return taken;
    } finally {
      timer.clear();
      this.#asking.delete(id);
      this.#stopListening();
    }
  }

  /** Resolves once the command is in the store, where a crash can't lose it. */
  async obey({ run, loop, journal }: Held, control: Control): Promise<boolean> {
    if (control.type === 'respond') await this.#respond(loop, run.id, control.waitId, control.response);
    else if (control.type === 'cancel') run.cancel();
    else if (!run.steer(control.text)) return false;
    await committed(journal);
    return true;
  }

  #receive(message: Message): void {
    if (message.kind === 'verdict') this.#asking.get(message.id)?.(message);
    else if (message.kind === 'follow') this.#held.get(message.runId)?.tail.want(message.isBehind);
    else this.#answer(message.id, this.#held.get(message.runId), message.control);
  }

  #answer(id: string, held: Held | undefined, control: Control): void {
    const verdict = this.#verdicts.get(id) ?? (held?.isAtWork ? this.#verdictOf(held, control) : undefined);
    if (!verdict) return;
    if (this.#verdicts.set(id, verdict).size > MAX_REMEMBERED)
      this.#verdicts.delete(this.#verdicts.keys().next().value as string);
    void verdict.then((given) => {
      if (Object.keys(given).length > 0) void send(this.#store, OWNERS, { kind: 'verdict', id, ...given });
      else this.#verdicts.delete(id);
    });
  }

  /** Empty if this process turned out not to own the run. */
  #verdictOf(held: Held, control: Control): Promise<Verdict> {
    return this.obey(held, control).then(
      (taken) => ({ taken }),
      (thrown: unknown) => (thrown instanceof StoreError ? {} : { refusal: failureOf(thrown).message }),
    );
  }

  async #listen(): Promise<void> {
    this.#listeners++;
    const subscribe = async (): Promise<() => void> =>
      this.#store.subscribe(
        OWNERS,
        receiver<Message>((message) => this.#receive(message)),
      );
    // A store that can't be reached fails the run's own writes. The next listener tries again.
    this.#subscription ??= subscribe().catch(() => (this.#subscription = undefined));
    await this.#subscription;
  }

  #stopListening(): void {
    if (--this.#listeners > 0) return;
    void this.#subscription?.then((stop) => stop?.());
    this.#subscription = undefined;
  }
}

/** Resolves once all that the run was told so far is stored. A run starts on a timer, and holds what it is told until then. */
export async function committed(journal: Journal): Promise<void> {
  await sleep(0);
  await journal.commit();
}
