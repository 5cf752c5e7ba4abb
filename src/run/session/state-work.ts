// One stay of one run in one state.
import type { LoopContext, RunStart, Wait } from '../../../machines/loop/context.js';
import type { LoopEvent, Stage } from '../../../machines/loop/events.js';
import { failed, type Usage } from '../../../machines/outcome.js';
import type { Emit } from '../../define/events.js';
import { failureOf } from '../../define/json/failure.js';
import { backOff } from '../../model/back-off.js';
import type { Perform, StageIO, WaitResponse } from '../../states/work/perform.js';
import type { LiveRun } from './live-run.js';
import type { Parking } from './parking.js';
import type { Waits } from './waits.js';

/** What a visit needs of its session. */
export interface Host {
  readonly perform: Perform;
  readonly waits: Waits;
  readonly parking: Parking;
  readonly isOver: boolean;
  wasStarted(seed: RunStart): boolean;
  /** Makes room for a child, and gives what to spawn it from: its stored context, if it has one. */
  admit(parent: LiveRun, seed: RunStart): RunStart;
}

export class StateWork implements StageIO {
  readonly resumed: boolean;
  readonly spend: (usage: Usage) => void;
  readonly isOverBudget: () => boolean;
  response: WaitResponse | undefined;
  readonly #host: Host;
  readonly #run: LiveRun;
  readonly #context: LoopContext;
  readonly #controller: AbortController;
  readonly #sendBack: (event: LoopEvent) => void;
  #state: 'working' | 'done' | 'interrupted' = 'working';
  #openWait: Wait | undefined;
  #timedOut = false;

  constructor(host: Host, run: LiveRun, cause: LoopEvent, sendBack: (event: LoopEvent) => void) {
    this.#host = host;
    this.#run = run;
    this.#context = run.context;
    this.#sendBack = sendBack;
    this.resumed = cause.type === 'run.restored';
    this.spend = run.spend;
    this.isOverBudget = run.isOverBudget;
    // A background job that a handler started lives as long as the wait for it.
    this.#controller = (cause.type === 'op.Wait' && run.controller) || new AbortController();
    run.controller = this.#controller;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Work that outlives an interruption is no longer heard, nor is a stream that outlives its stage. */
  readonly emit: Emit = (event) => {
    if (this.#state === 'working' || (this.#state === 'done' && !event.type.startsWith('stream.')))
      this.#run.emit(event);
  };

  async work(stage: Stage): Promise<void> {
    if (this.#state !== 'working') return;
    let event: LoopEvent | undefined;
    try {
      event = await this.#eventOf(stage);
    } catch (thrown) {
      const error = failureOf(thrown);
      event =
        stage === 'finalize'
          ? { type: 'finalize.done', outcome: failed(this.#context.outcome, 'hook_error', error) }
          : { type: 'stage.crashed', error };
    }
    if (event) this.#finish(event);
  }

  #finish(event: LoopEvent): void {
    if (this.#state !== 'working') return;
    this.#run.streams.endOpen();
    // A subscriber may have cancelled the run on seeing a stream end.
    if (this.#state !== 'working') return;
    this.#state = 'done';
    this.#sendBack({ ...event, meter: this.#run.meter() });
  }

  /** The chart has left the state: by this visit's own event, or else by an interruption. */
  leave(): void {
    this.#run.idle = false;
    // Nobody waits for the job any more.
    if (this.#timedOut) this.#controller.abort();
    if (this.#state === 'done') return;
    this.#state = 'interrupted';
    this.#run.streams.endOpen();
    this.#closeWait('cancelled');
    // These two do no work of their own, and are left whenever a child ends.
    if (this.#run.phase !== 'delegating' && this.#run.phase !== 'stopping') this.#controller.abort();
  }

  async #eventOf(stage: Stage): Promise<LoopEvent | undefined> {
    switch (stage) {
      case 'limits':
        return { type: 'limit.reached' };
      case 'retry':
        await backOff(this.#context.attempts, this.emit, this.signal);
        return { type: 'retry.due' };
      case 'delegating':
        return this.#delegate();
      case 'stopping':
        return this.#stopChildren();
      case 'approval':
      case 'waiting':
        await this.#wait(this.#context.wait as Wait);
        return this.#state === 'working' ? this.#host.perform(stage, this.#context, this) : undefined;
      default:
        return this.#host.perform(stage, this.#context, this);
    }
  }

  async #wait(wait: Wait): Promise<void> {
    const { waits } = this.#host;
    this.#openWait = wait;
    const answer = waits.until(wait, this.signal);
    if (!waits.isAnswered(wait.waitId)) this.emit({ type: 'wait', ...wait });
    if (this.#state === 'working') this.#host.parking.rest(this.#run);
    const response = await answer;
    if (this.#state !== 'working') return;
    this.#run.idle = false;
    this.#host.parking.wake();
    this.response = response;
    this.#timedOut = !response;
    if (!response) this.#closeWait('timeout');
    else if ('approved' in response) this.#closeWait(response.approved ? 'approved' : 'denied');
    else this.#closeWait('answered');
  }

  #closeWait(how: 'answered' | 'approved' | 'denied' | 'timeout' | 'cancelled'): void {
    const wait = this.#openWait;
    this.#openWait = undefined;
    if (this.#context.wait) this.#host.waits.delete(this.#context.wait.waitId);
    // When the session only lets go, the wait stays open in the store.
    if (wait && !this.#host.isOver) this.#run.emit({ type: 'wait.end', waitId: wait.waitId, kind: wait.kind, how });
  }

  /** The chart enters `delegating` again whenever a child ends, so each visit fills the places that are free. */
  #delegate(): LoopEvent | undefined {
    const run = this.#run;
    if (this.#context.children.length === 0) return { type: 'children.none' };
    this.#spawn(this.#unspawned().slice(0, this.#context.run.settings.concurrency - run.children.size));
    if (this.#state === 'working') this.#host.parking.rest(run);
    return undefined;
  }

  /** A child that never started has nothing to finalize. One that a resume hasn't brought back yet has. */
  #stopChildren(): LoopEvent | undefined {
    this.#spawn(this.#unspawned().filter((seed) => this.#host.wasStarted(seed)));
    if (this.#run.children.size === 0) return { type: 'children.stopped' };
    this.#run.stopChildren();
    return undefined;
  }

  #unspawned(): RunStart[] {
    const live = new Set([...this.#run.children].map((child) => child.context.run.id));
    return this.#context.children.flatMap((child) =>
      'seed' in child && !live.has(child.seed.run.id) ? child.seed : [],
    );
  }

  #spawn(seeds: readonly RunStart[]): void {
    if (seeds.length > 0)
      this.#sendBack({ type: 'children.ready', seeds: seeds.map((seed) => this.#host.admit(this.#run, seed)) });
  }
}
