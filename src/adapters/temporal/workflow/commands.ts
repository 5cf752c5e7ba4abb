import { CancellationScope, defineQuery, defineSignal, setHandler } from '@temporalio/workflow';
import { failureOf } from '../../../define/json/failure.js';
import type { Session } from '../../../run/session/session.js';
import { checkResponse, noSuchWait } from '../../../run/session/waits.js';
import { type Command, type Handover, QUERY, SIGNAL, type Verdict } from '../protocol.js';
import { responseOf } from '../response.js';
import type { Mirror } from './mirror.js';
import type { StageActivities } from './stage-activities.js';

/** A sender asks for its verdict at once, so old ones aren't handed over. */
const MAX_HANDED_OVER = 200;

type Taker = { readonly session: Session; readonly activities: StageActivities; readonly mirror: Mirror | undefined };

/** Takes answers and steering by signal, and remembers what came of each. */
export class Commands {
  /** How many this execution has been sent. */
  count = 0;
  /** The ids of those that have no verdict yet. */
  readonly pending = new Set<string>();
  #verdicts = new Map<string, Verdict>();

  constructor() {
    setHandler(defineQuery<Verdict | null, [string]>(QUERY.verdict), (id) => this.#verdicts.get(id) ?? null);
  }

  get latest(): Handover['verdicts'] {
    return [...this.#verdicts].slice(-MAX_HANDED_OVER);
  }

  /** Temporal keeps the signals that came before this. */
  open(taker: Taker, earlier: Handover['verdicts']): void {
    this.#verdicts = new Map(earlier);
    setHandler(defineSignal<[Command]>(SIGNAL.command), (command) =>
      // A handler starts in the root scope, whose cancellation would stop the session's timers.
      CancellationScope.nonCancellable(async () => {
        this.count++;
        // What is thrown here would stall the workflow, and anyone may send a signal.
        const { id } = Object(command) as Command;
        if (this.#verdicts.has(id) || this.pending.has(id)) return;
        this.pending.add(id);
        this.#verdicts.set(id, await obey(taker, command));
        this.pending.delete(id);
      }),
    );
  }
}

async function obey({ session, activities, mirror }: Taker, command: Command): Promise<Verdict> {
  try {
    if (command.type === 'steer') {
      if (!session.steer(String(command.text))) return { taken: false };
    } else {
      const { waitId, response } = command;
      const wait = session.waits.open.find((open) => open.waitId === waitId);
      if (!wait) return { taken: false };
      checkResponse(wait, responseOf(response));
      const why = await activities.refusalOf(session.lineageOf(wait.runId), response);
      if (why) return { taken: false, why };
      await session.respond(waitId, responseOf(response));
    }
    await mirror?.stored();
    return { taken: true };
  } catch (thrown) {
    const why = failureOf(thrown).message;
    return command?.type === 'respond' && why === noSuchWait(command.waitId).message
      ? { taken: false }
      : { taken: false, why };
  }
}
