import { CancellationScope, defineQuery, defineSignal, setHandler } from '@temporalio/workflow';
import { failureOf } from '../../../define/json/failure.js';
import type { Session } from '../../../run/session/session.js';
import { type Command, type Handover, QUERY, SIGNAL, type Verdict } from '../protocol.js';
import { responseOf } from '../response.js';

/** A sender asks for its verdict at once, so old ones aren't handed over. */
const MAX_HANDED_OVER = 200;

/** Takes answers and steering by signal, and remembers what came of each. */
export class Commands {
  /** How many this execution has been sent. */
  count = 0;
  #verdicts = new Map<string, Verdict>();

  constructor() {
    setHandler(defineQuery<Verdict | null, [string]>(QUERY.verdict), (id) => this.#verdicts.get(id) ?? null);
  }

  get latest(): Handover['verdicts'] {
    return [...this.#verdicts].slice(-MAX_HANDED_OVER);
  }

  /** Temporal keeps the signals that came before this. */
  open(session: Session, earlier: Handover['verdicts']): void {
    this.#verdicts = new Map(earlier);
    setHandler(defineSignal<[Command]>(SIGNAL.command), (command) =>
      // A handler starts in the root scope, whose cancellation would stop the session's timers.
      CancellationScope.nonCancellable(async () => {
        this.count++;
        // What is thrown here would stall the workflow, and anyone may send a signal.
        const { id } = Object(command) as Command;
        if (!this.#verdicts.has(id)) this.#verdicts.set(id, obey(session, command));
      }),
    );
  }
}

function obey(session: Session, command: Command): Verdict {
  try {
    if (command.type === 'steer') return { taken: session.steer(String(command.text)) };
    session.respond(command.waitId, responseOf(command.response));
    return { taken: true };
  } catch (thrown) {
    return { taken: false, why: failureOf(thrown).message };
  }
}
