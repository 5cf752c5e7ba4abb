import { CancellationScope, defineQuery, defineSignal, setHandler } from '@temporalio/workflow';
import { toFailure } from '../../../define/json/failure.js';
import type { Command } from '../../../run/command.js';
import type { Session } from '../../../run/session/session.js';
import { checkResponse } from '../../../run/session/waits.js';
import { type Handover, QUERY, type SentCommand, SIGNAL, type Verdict } from '../protocol.js';
import { decodeResponse } from '../response.js';
import type { Mirror } from './mirror.js';
import type { StageActivities } from './stage-activities.js';

/** How many verdicts a new execution inherits. A sender asks for its verdict at once, so old ones aren't needed. */
const MAX_HANDED_OVER = 200;

type Taker = { readonly session: Session; readonly activities: StageActivities; readonly mirror: Mirror | undefined };

/** Takes answers and steering by signal, and remembers what came of each. */
export class Commands {
  /** How many commands this execution has been sent. */
  count = 0;
  /** The ids of the commands that have no verdict yet. */
  readonly pending = new Set<string>();
  #verdicts = new Map<string, Verdict>();

  constructor() {
    setHandler(defineQuery<Verdict | null, [string]>(QUERY.verdict), (id) => this.#verdicts.get(id) ?? null);
  }

  get latest(): Handover['verdicts'] {
    return [...this.#verdicts].slice(-MAX_HANDED_OVER);
  }

  /** Starts taking commands. Temporal buffers the signals that arrive before this is called. */
  open(taker: Taker, earlier: Handover['verdicts']): void {
    this.#verdicts = new Map(earlier);
    setHandler(defineSignal<[SentCommand]>(SIGNAL.command), (command) =>
      // A handler starts in the root scope, whose cancellation would stop the session's timers.
      CancellationScope.nonCancellable(async () => {
        this.count++;
        // Anyone may send a malformed signal, and an error here would stall the workflow, so nothing is assumed of its
        // shape.
        const { id } = Object(command) as SentCommand;
        if (this.#verdicts.has(id) || this.pending.has(id)) return;
        this.pending.add(id);
        this.#verdicts.set(id, await obey(taker, command));
        this.pending.delete(id);
      }),
    );
  }
}

async function obey({ session, activities, mirror }: Taker, sent: SentCommand): Promise<Verdict> {
  try {
    if (sent.type === 'respond') {
      const wait = session.waits.open.find((open) => open.waitId === sent.waitId);
      if (!wait) return { taken: false };
      checkResponse(wait, decodeResponse(sent.response));
      const why = await activities.findRefusal(session.listContextsDownTo(wait.runId), sent.response);
      if (why) return { taken: false, why };
    }
    const taken = await session.obey(toCommand(sent));
    if (taken) await mirror?.waitUntilStored();
    return { taken };
  } catch (thrown) {
    return { taken: false, why: toFailure(thrown).message };
  }
}

/** Anyone may send a signal, so its fields may be of any type. */
function toCommand(sent: SentCommand): Command {
  if (sent.type === 'send') return { ...sent, event: { ...sent.event, type: String(sent.event.type) } };
  if (sent.type === 'steer') return { ...sent, text: String(sent.text), secrets: sent.secrets?.map(String) };
  return { ...sent, type: 'respond', response: decodeResponse(sent.response) };
}
