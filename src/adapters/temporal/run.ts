import { defer, finalize, from, Observable } from 'rxjs';
import type { FlowEvent, FlowState } from '../../../machines/flow.js';
import type { Json, JsonObject } from '../../../machines/json.js';
import type { RunResult } from '../../../machines/outcome.js';
import type { RunEvent } from '../../define/events.js';
import type { LoopSpec } from '../../define/loop.js';
import { redactSaid } from '../../define/secrets/taken.js';
import { type Command, withId } from '../../run/command.js';
import { sendToFlow } from '../../run/send-event.js';
import type { Waiting } from '../../run/session/session.js';
import { noSuchWait, type OpenWait, RespondError } from '../../run/session/waits.js';
import type { RunListener } from '../../run/shared/relay.js';
import type { WaitResponse } from '../../states/work/perform.js';
import type { Store } from '../../store/store.js';
import type { TemporalClient } from './connection.js';
import { pollEvents } from './follow.js';
import { Inquiry, isNotFound } from './inquiry.js';
import type { Payload } from './payload.js';
import { type Progress, QUERY, type SentCommand, SIGNAL, type Verdict } from './protocol.js';
import { checkSize } from './refusals.js';
import { encodeResponse } from './response.js';

/**
 * A run on Temporal, which any process can follow, answer, steer or cancel.
 *
 * All members but `result` and `cancel` query the workflow, so they wait until a worker is up. With a store, `events$`
 * reads the store instead. Queries are polled: every 100 ms while events come, and every 2 seconds when none do.
 */
export interface TemporalRun<Vars = JsonObject, Output = Json, Flow = FlowState | undefined, Sent = FlowEvent> {
  /** The run's id, which is also the workflow's. */
  readonly id: string;
  /** The name of the run's loop. */
  readonly loop: string;
  /**
   * Resolves when the run ends. Temporal shows even a failed run as Completed, so look at the result's `status`. It
   * rejects only if Temporal has no result, as for a workflow that was terminated.
   */
  readonly result: Promise<RunResult<Vars, Output, Flow>>;
  /**
   * Resolves to the result, or to the open waits as soon as the run can only wait. Read it again after you answer a
   * wait.
   */
  readonly settled: Promise<RunResult<Vars, Output, Flow> | Waiting>;
  /**
   * Gives each subscriber every event from the run's start. With a store, text streams token by token. Without one, an
   * activity's events come together when it ends. The events of an activity that was cancelled, or whose worker died,
   * are lost with it.
   */
  readonly events$: Observable<RunEvent>;
  /**
   * Gives the events from this `seq` on, for a follower that reconnects. An activity's events come together when it
   * ends.
   */
  eventsFrom(seq: number): Observable<RunEvent>;
  /** Returns the open waits of the run and its children. */
  waits(): Promise<readonly OpenWait[]>;
  /**
   * Cancels the run, as a cancel in Temporal's UI does too. A model call or a handler learns of it at its next
   * heartbeat, and `finalize` still runs. A handler's `ctx.signal` ends with the handler, so a job that it started
   * isn't told.
   */
  cancel(): Promise<void>;
  /** Adds a user message to the run while it works. Resolves to false if the run is already ending. */
  steer(text: string): Promise<boolean>;
  /** Sends an event to the loop's flow. Resolves to false if the run is ending and has no thread to keep the event. */
  send(event: Sent): Promise<boolean>;
  /**
   * Answers an open wait, with up to 1.5 MB. Rejects if the wait is unknown or already answered, or if the response is
   * of the wrong kind.
   */
  respond(waitId: string, response: WaitResponse): Promise<void>;
}

export class WorkflowRun implements TemporalRun {
  readonly id: string;
  readonly loop: string;
  readonly events$: Observable<RunEvent>;
  readonly #client: TemporalClient;
  readonly #spec: LoopSpec;
  readonly #store: Store | undefined;

  constructor(
    client: TemporalClient,
    id: string,
    loop: LoopSpec,
    shared?: { readonly store: Store; follow(id: string, listener: RunListener): () => void },
  ) {
    this.#client = client;
    this.id = id;
    this.loop = loop.name;
    this.#spec = loop;
    this.#store = shared?.store;
    this.events$ = shared
      ? new Observable((subscriber) =>
          shared.follow(id, {
            event: ({ event }) => subscriber.next(event),
            caughtUp: () => {},
            close: (failure) => (failure === undefined ? subscriber.complete() : subscriber.error(failure)),
          }),
        )
      : this.eventsFrom(0);
  }

  get result(): Promise<RunResult> {
    const payload = this.#client.workflow.getHandle(this.id).result() as Promise<Payload<RunResult>>;
    return payload.then((result) => this.#inquire().unpack(result));
  }

  get settled(): Promise<RunResult | Waiting> {
    return this.#awaitProgress(['waiting', 'ended']).then<RunResult | Waiting>(({ status, waits }) =>
      status === 'waiting' ? { status, waits } : this.result,
    );
  }

  eventsFrom(seq: number): Observable<RunEvent> {
    if (!Number.isInteger(seq) || seq < 0) throw new RangeError(`A seq is a whole number from 0, not ${seq}.`);
    return defer(() => {
      const stop = new AbortController();
      return from(pollEvents(this.#inquire(stop.signal), seq)).pipe(finalize(() => stop.abort()));
    });
  }

  async waits(): Promise<readonly OpenWait[]> {
    return (await this.#awaitProgress(['running', 'waiting', 'ended'])).waits;
  }

  // These are arrow functions, so that they can be passed around unbound, like the methods of a local run.
  readonly cancel = async (): Promise<void> => void (await this.#client.workflow.getHandle(this.id).cancel());

  readonly steer = async (text: string): Promise<boolean> =>
    this.command(withId({ type: 'steer', text: String(text) }));

  readonly respond = async (waitId: string, response: WaitResponse): Promise<void> => {
    if (!(await this.command(withId({ type: 'respond', waitId, response })))) throw noSuchWait(waitId);
  };

  readonly send = async (given: FlowEvent): Promise<boolean> => {
    const thread = (await this.#store?.readSummary(this.id))?.thread;
    return sendToFlow({ loop: this.#spec, threads: this.#store, thread }, given, (event) =>
      this.command(withId({ type: 'send', event })),
    );
  };

  /** Sends a command and waits for its verdict. Resolves to false if it came too late. */
  async command(command: Exclude<Command, { type: 'cancel' }>): Promise<boolean> {
    const { taken, why } = await this.#signal(
      command.type === 'steer'
        ? { ...command, ...redactSaid(command.text, this.#spec.redact) }
        : command.type === 'respond'
          ? { ...command, response: encodeResponse(command.response) }
          : command,
    );
    if (why !== undefined) throw new RespondError(why);
    return taken;
  }

  async #signal(command: SentCommand): Promise<Verdict> {
    checkSize('The message', command);
    try {
      await this.#client.workflow.getHandle(this.id).signal(SIGNAL.command, command);
    } catch (thrown) {
      if (isNotFound(thrown)) return { taken: false };
      throw thrown;
    }
    for (const inquiry = this.#inquire(); ; await inquiry.pause()) {
      const verdict = await inquiry.ask<Verdict | null>(QUERY.verdict, [command.id]);
      if (verdict) return verdict;
    }
  }

  async #awaitProgress(awaited: readonly Progress['status'][]): Promise<Progress> {
    for (const inquiry = this.#inquire(); ; await inquiry.pause()) {
      const progress = await inquiry.ask<Progress>(QUERY.progress, [null]);
      if (awaited.includes(progress.status)) return progress;
    }
  }

  #inquire(signal?: AbortSignal): Inquiry {
    return new Inquiry(this.#client, this.id, signal);
  }
}
