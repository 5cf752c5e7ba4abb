// What one user may see and do of the stored runs.
import type { EntryOf, RunWait } from '../../../machines/thread.js';
import type { Reopening } from '../../run/shared/shared-runs.js';
import type { RunSummary } from '../../store/store.js';
import { obey } from '../commands.js';
import { Refusal } from '../http.js';
import type { Command, ServedWait } from '../protocol.js';
import type { Settings, User } from './options.js';

const NO_APPROVER = 'You may not decide this approval. The "mayApprove" of createHandler says who may.';

/** Two users' threads of one name are two. */
export function storedThreadId(owner: string, id: string): string {
  return JSON.stringify([owner, id]);
}

export function threadPrefixOf(owner: string): string {
  return storedThreadId(owner, '').slice(0, -2);
}

export function ownThreadId(stored: string): string {
  return (JSON.parse(stored) as [string, string])[1];
}

/** Nothing for a run that no handler began. */
export function ownerOf({ meta, thread }: RunSummary): string | undefined {
  const owner = meta?.owner;
  return typeof owner === 'string' && thread?.startsWith(threadPrefixOf(owner)) ? owner : undefined;
}

export class UserRuns {
  readonly #settings: Settings;
  readonly #reopening: Reopening;
  readonly #user: User;

  constructor(settings: Settings, reopening: Reopening, user: User) {
    this.#settings = settings;
    this.#reopening = reopening;
    this.#user = user;
  }

  async ownedRun(id: string): Promise<RunSummary> {
    const summary = await this.#served(id);
    if (ownerOf(summary) !== this.#user.id) throw noSuchRun();
    return summary;
  }

  async command(id: string, command: Command): Promise<void> {
    const summary = await this.#served(id);
    const isOwn = ownerOf(summary) === this.#user.id;
    if (!isOwn) {
      const wait = command.type === 'respond' && (await this.waitOf(summary, command.waitId));
      if (!wait || !(await this.mayApprove(summary, wait))) throw noSuchRun();
    }
    const checkApprover = async (wait: RunWait): Promise<void> => {
      if (isOwn && !(await this.mayApprove(summary, wait))) throw new Refusal(403, NO_APPROVER);
    };
    const control = (): Promise<boolean> => this.#settings.runs.control(summary.id, command, this.#reopening);
    await obey({ waits: summary.waits ?? [], checkApprover, control }, command);
  }

  /** The oldest first. */
  async waits(): Promise<ServedWait[]> {
    const { runs, loops } = this.#settings;
    const found: ServedWait[] = [];
    for (const summary of (await runs.store.list({ hasWaits: true })).reverse()) {
      const owner = ownerOf(summary);
      if (owner === undefined || !loops.some(({ name }) => name === summary.loop)) continue;
      for (const wait of summary.waits ?? []) {
        if (wait.kind === 'job' || (wait.deadline ?? Number.POSITIVE_INFINITY) < Date.now()) continue;
        if (wait.kind === 'question' ? owner === this.#user.id : await this.mayApprove(summary, wait))
          found.push({ ...wait, runId: summary.id, owner });
      }
    }
    return found;
  }

  async mayApprove(summary: RunSummary, wait: RunWait): Promise<boolean> {
    const owner = ownerOf(summary) as string;
    return wait.kind === 'approval' && (await this.#settings.mayApprove({ user: this.#user, owner, wait })) === true;
  }

  /** Open or not, so that an approver who comes second is told so. */
  async waitOf({ id, thread = '', waits = [] }: RunSummary, waitId: string): Promise<RunWait | undefined> {
    const open = waits.find((wait) => wait.waitId === waitId);
    if (open) return open;
    const entries = (await this.#settings.runs.store.readThread(thread, { kind: 'wait' })) as EntryOf<'wait'>[];
    return entries.find(({ runId, wait }) => runId === id && wait.waitId === waitId)?.wait;
  }

  /** A child's id, which its waits carry, stands for its root's. */
  async #served(id: string): Promise<RunSummary> {
    const summary = await this.#settings.runs.store.readSummary(id.split('.')[0] as string);
    if (!summary || ownerOf(summary) === undefined) throw noSuchRun();
    return summary;
  }
}

function noSuchRun(): Refusal {
  return new Refusal(404, 'There is no such run.');
}
