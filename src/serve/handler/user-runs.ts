// Checks what one user may see of the stored runs, and carries out that user's commands.
import { platform } from '#platform';
import type { JsonObject } from '../../../machines/json.js';
import type { EntryOf, RunWait } from '../../../machines/thread.js';
import { isPastDeadline, WAIT_KINDS } from '../../../machines/wait.js';
import { withId } from '../../run/command.js';
import type { Reopening } from '../../run/shared/shared-runs.js';
import { findRuns } from '../../store/filter.js';
import { noSuchPage, type RunSummary } from '../../store/store.js';
import { isRunWithdrawn } from '../../store/thread/withdrawal.js';
import { obey } from '../commands.js';
import { Refusal } from '../http.js';
import type { Command, ServedWait } from '../protocol.js';
import type { Admission } from './admission.js';
import { readEditedParams } from './edited-params.js';
import type { KeepAlive } from './keep-alive.js';
import type { ApprovalWait, HandlerSettings, User } from './options.js';

const NO_APPROVER = 'You may not decide this approval. The "mayApprove" of createHandler says who may.';
const NOT_AS_EDITED = 'You may not approve these params. The "mayApprove" of createHandler says who may.';

/**
 * Returns the id under which a user's thread is stored, for use with `runtime.threads`. `owner` is the user's id, and
 * `id` is the thread's id in the handler's routes. Two users may each have a thread with the same `id`.
 */
export function storedThreadId(owner: string, id: string): string {
  return JSON.stringify([owner, id]);
}

export function buildThreadPrefix(owner: string): string {
  return storedThreadId(owner, '').slice(0, -2);
}

export function parseThreadId(stored: string): string {
  return (JSON.parse(stored) as [string, string])[1];
}

/** Returns the id of the user who began the run, or undefined if no handler began it. */
export function ownerOf({ meta, thread }: RunSummary): string | undefined {
  const owner = meta?.owner;
  return typeof owner === 'string' && thread?.startsWith(buildThreadPrefix(owner)) ? owner : undefined;
}

/** What all the requests to one handler share. */
export type Serving = {
  readonly settings: HandlerSettings;
  readonly reopening: Reopening;
  readonly admission: Admission;
  readonly keepAlive: KeepAlive;
};

type WaitsPage = { readonly limit?: number; readonly after?: string };

export function digest(...parts: unknown[]): Promise<string> {
  return platform.sha256(JSON.stringify(parts));
}

export class UserRuns {
  readonly #settings: HandlerSettings;
  readonly #serving: Serving;
  readonly #user: User;

  constructor(serving: Serving, user: User) {
    this.#settings = serving.settings;
    this.#serving = serving;
    this.#user = user;
  }

  async readOwnedRun(id: string): Promise<RunSummary> {
    const summary = await this.#readServedRun(id);
    if (ownerOf(summary) !== this.#user.id) throw noSuchRun();
    return summary;
  }

  async command(id: string, command: Command): Promise<void> {
    const summary = await this.#readServedRun(id);
    const isOwn = ownerOf(summary) === this.#user.id;
    if (!isOwn) {
      const wait = command.type === 'respond' && (await this.findWait(summary, command.waitId));
      if (!wait || !(await this.mayApprove(summary, wait))) throw noSuchRun();
    }
    if (await this.hasApplied(summary, command)) return;

    const { runs } = this.#settings;
    const { reopening, keepAlive } = this.#serving;
    const order = withId({ ...command, id: await this.#hashCommandId(command) });
    const send = (): Promise<boolean> => {
      const taken = runs.control(summary.id, order, reopening);
      keepAlive(taken.then(() => [summary.id]));
      return taken;
    };
    const steer = { kind: 'steer', owner: this.#user.id, thread: summary.thread as string } as const;
    const control = (): Promise<boolean> =>
      command.type === 'steer'
        ? this.#serving.admission.admit(
            steer,
            async () => this.hasApplied(await runs.store.readSummary(summary.id), command),
            send,
          )
        : send();
    const checkApprover = async (wait: ApprovalWait, edited?: JsonObject): Promise<void> => {
      if (isOwn && !(await this.mayApprove(summary, wait))) throw new Refusal(403, NO_APPROVER);
      // An approver's limit holds for the params that they write too.
      const params = edited && (await readEditedParams(this.#settings, summary, wait, edited));
      if (params && !(await this.mayApprove(summary, { ...wait, params }))) throw new Refusal(403, NOT_AS_EDITED);
    };
    await obey({ waits: summary.waits ?? [], checkApprover, control }, command);
  }

  /** Whether the run has applied this user's command of that id. */
  async hasApplied(run: RunSummary | undefined, command: Pick<Command, 'type' | 'id'>): Promise<boolean> {
    const id = await this.#hashCommandId(command);
    return id !== undefined && run?.commands?.includes(id) === true;
  }

  /**
   * The questions and approvals that this user may answer, the oldest run's first. `after` is a wait's id, whether or
   * not that wait is still open.
   */
  async waits({ limit = Number.POSITIVE_INFINITY, after }: WaitsPage = {}): Promise<ServedWait[]> {
    const { runs, loops } = this.#settings;
    const filter = (await this.#mayApproveNothing()) ? { hasWaits: true, owner: this.#user.id } : { hasWaits: true };
    const found: ServedWait[] = [];
    const isAfter = after === undefined ? () => true : await this.#createAfterTest(after);
    for (const summary of (await findRuns(runs.store, filter)).sort(compareRuns)) {
      if (found.length >= limit) break;
      const owner = ownerOf(summary);
      if (owner === undefined || !loops.some(({ name }) => name === summary.loop)) continue;
      const own: ServedWait[] = [];
      for (const wait of (summary.waits ?? []).toSorted((a, b) => compareIds(a.waitId, b.waitId))) {
        // A client tool's call is for the owner's page, and no person answers it.
        if (wait.kind === 'client' || !isAfter(summary, wait.waitId)) continue;
        const isOwners = WAIT_KINDS[wait.kind].from === 'owner' && owner === this.#user.id;
        if (!isPastDeadline(wait) && (isOwners || (await this.mayApprove(summary, wait))))
          own.push({ ...wait, runId: summary.id, owner });
      }
      if (own.length > 0 && !(await isRunWithdrawn(runs.store, summary))) found.push(...own);
    }
    return found.slice(0, limit);
  }

  async mayApprove(summary: RunSummary, wait: RunWait): Promise<boolean> {
    const asked = { user: this.#user, owner: ownerOf(summary) as string, wait: wait as ApprovalWait };
    return WAIT_KINDS[wait.kind].from === 'approver' && (await this.#settings.mayApprove(asked)) === true;
  }

  /** Finds a wait even if it has closed, so that an approver who comes second is told so rather than given a 404. */
  async findWait({ id, thread = '', waits = [], earlier }: RunSummary, waitId: string): Promise<RunWait | undefined> {
    const open = waits.find((wait) => wait.waitId === waitId);
    if (open) return open;
    const entries = await this.#settings.runs.store.readThread(thread, { kind: 'wait', from: earlier?.to });
    return (entries as EntryOf<'wait'>[]).find(({ runId, wait }) => runId === id && wait.waitId === waitId)?.wait;
  }

  /** Hashes a command's id with its sender and its type, so that nobody can use up another user's id. */
  async #hashCommandId({ type, id }: Pick<Command, 'type' | 'id'>): Promise<string | undefined> {
    return id ? (await digest(this.#user.id, type, id)).slice(0, 16) : undefined;
  }

  /**
   * Returns a test for the waits that come after this one in the list. The wait itself may have been answered by now,
   * so its run decides the position.
   */
  async #createAfterTest(after: string): Promise<(run: RunSummary, waitId: string) => boolean> {
    const last = await this.#settings.runs.store.readSummary(after.replace(/(\.\d+)*:\d+$/, ''));
    const wait = last && ownerOf(last) !== undefined && (await this.findWait(last, after));
    if (!wait || !(ownerOf(last) === this.#user.id || (await this.mayApprove(last, wait))))
      throw new Refusal(400, noSuchPage(after.slice(0, 100)).message);
    return (run, waitId) => (compareRuns(run, last) || compareIds(waitId, after)) > 0;
  }

  /**
   * Whether `mayApprove` refuses this user without reading the owner or the wait, as it does for most users. If so,
   * other users' runs needn't be read.
   */
  async #mayApproveNothing(): Promise<boolean> {
    const needsMore = new Error('mayApprove has to see the wait.');
    let hasLooked = false;
    const look = (): never => {
      hasLooked = true;
      throw needsMore;
    };
    const asked = Object.defineProperties(
      { user: this.#user },
      { owner: { get: look, enumerable: true }, wait: { get: look, enumerable: true } },
    );
    try {
      return (await this.#settings.mayApprove(asked as never)) !== true && !hasLooked;
    } catch (thrown) {
      if (hasLooked) return false;
      throw thrown;
    }
  }

  /** Reads the summary of a run that a handler began. A child's id, which its waits carry, leads to the root run. */
  async #readServedRun(id: string): Promise<RunSummary> {
    const summary = await this.#settings.runs.store.readSummary(id.split('.')[0] as string);
    if (!summary || ownerOf(summary) === undefined) throw noSuchRun();
    return summary;
  }
}

function compareRuns(a: RunSummary, b: RunSummary): number {
  return a.startedAt - b.startedAt || compareIds(a.id, b.id);
}

function compareIds(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

function noSuchRun(): Refusal {
  return new Refusal(404, 'There is no such run.');
}
