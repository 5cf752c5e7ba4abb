// Moves one loop's flow during one stage. The moves count only once the session has accepted the report.
import {
  type FlowEvent,
  type FlowLead,
  type FlowMove,
  type FlowReport,
  type FlowSnapshot,
  type FlowTask,
  type KeptFlow,
  type PostedEvent,
  toFlowState,
  USER_MESSAGE,
} from '../../../machines/flow.js';
import { nameCall } from '../../../machines/loop/gate.js';
import { type FlowSpec, nameState } from '../../define/flow/flow.js';
import { toFailure } from '../../define/json/failure.js';
import { mergeInOrder, readFlow } from '../../store/thread/flow-entries.js';
import type { StageEnv } from '../work/env.js';
import type { WorkerStage } from '../work/perform.js';

export class FlowMover {
  readonly #spec: FlowSpec;
  readonly #env: StageEnv;
  readonly #moves: FlowMove[] = [];
  #flow: KeptFlow;
  /** The flow as the tree or the thread keeps it. Undefined if neither has it yet. */
  #kept: KeptFlow | undefined;
  /** The events that have been sent to the flow, and that it hasn't taken. */
  #waiting: readonly PostedEvent[];
  /** The position in the thread after the last event that is in `#waiting` or has been taken. */
  #read: number | undefined;
  #lead: FlowLead | undefined;

  constructor(spec: FlowSpec, { kept, posts }: FlowTask, env: StageEnv) {
    const { screen, loop } = env;
    this.#spec = spec;
    this.#env = env;
    this.#kept = kept;
    this.#flow = kept ?? { loop: loop.name, version: 0, snapshot: spec.initial };
    this.#read = kept?.read;
    // The user's text has passed the `redact` of the run that received it, which may be another run, so this run's is
    // applied too.
    this.#waiting = posts.map((post) =>
      post.loop === undefined && post.event.type === USER_MESSAGE
        ? { ...post, event: { ...post.event, text: screen.redact(String(post.event.text)) } }
        : post,
    );
  }

  get snapshot(): FlowSnapshot {
    return this.#flow.snapshot;
  }

  /**
   * Takes the events that came before this stage. In the handler of the open call, they wait until that handler has
   * returned.
   */
  async catchUp(stage: WorkerStage): Promise<void> {
    const { context, resources, io } = this.#env;
    // At `start`, events that were sent after the message wait until the message has passed its guards.
    if (stage === 'start') await this.#readThread(resources.thread?.view.position);
    else if (stage !== 'handle' || io.cutOffs > 0) await this.#readThread();
    const { open } = this.#flow;
    const isOwn = open?.call === nameCall(context) && context.action?.flow === 'admitted';
    // A restart has brought the call back to the gate, so its handler never began.
    if (isOwn && stage === 'gate') this.#closeCall();
    else if (
      open &&
      !(isOwn && stage === 'handle') &&
      !this.#waiting.some(({ closes }) => closes?.call === open.call)
    ) {
      this.#closeCall();
      this.#move(open.type, this.#spec.restore(open.snapshot));
    }
    const base = this.snapshot;
    const events = isOwn && stage === 'handle' ? [] : this.#takeWaiting();
    const isSameBase =
      base === context.flow || JSON.stringify(base) === JSON.stringify(context.flow ?? this.#spec.initial);
    if (!isSameBase || events.length > 0) this.#lead = isSameBase ? { events } : { base, events };
    if (this.snapshot.isLost && !context.flow?.isLost)
      this.#warn(
        `The flow has no state "${nameState(base.value)}" any more, so the actions that it names are closed in this thread.`,
      );
  }

  /** Takes the events that the stage's work gave rise to, after those that were sent while it worked. */
  async takeOwn(own: readonly PostedEvent[]): Promise<void> {
    // A failed read mustn't cost a handler its result. The events that it would have found are taken by the next stage.
    await this.#readThread().catch(() => {});
    if (this.#waiting.length > 0) this.#lead = { isDisturbed: true };
    this.#waiting = [...this.#waiting, ...own];
    this.#takeWaiting();
  }

  /**
   * Notes that this call's handler is about to start. Returns false if events have come since the flow was asked about
   * the call, as they may during a slow `verify`. Throws if the machine fails on the call's event.
   */
  async open(event: FlowEvent): Promise<boolean> {
    await this.#readThread();
    if (this.#waiting.length > 0) {
      this.#lead = { isDisturbed: true };
      return false;
    }
    const snapshot = this.#spec.take(this.snapshot, event);
    this.#flow = { ...this.#flow, open: { call: nameCall(this.#env.context), type: event.type, snapshot } };
    return true;
  }

  report(own: readonly PostedEvent[]): FlowReport {
    const flow = this.#flow;
    const isChanged = flow !== this.#kept && !flow.snapshot.isLost;
    return {
      snapshot: flow.snapshot,
      kept: isChanged ? { ...flow, version: flow.version + 1, isOwn: true } : flow,
      ...(this.#lead && { lead: this.#lead }),
      ...(this.#moves.length > 0 && { moves: this.#moves }),
      ...(own.length > 0 && { own }),
    };
  }

  async #readThread(before?: number): Promise<void> {
    const { thread } = this.#env.resources;
    if (!thread) return;
    const known = this.#kept && { ...this.#kept, read: this.#read };
    const { newer, events } = await readFlow(thread.store, thread.thread, this.#flow.loop, known);
    if (newer) {
      this.#kept = this.#flow = { ...newer, snapshot: this.#spec.restore(newer.snapshot) };
      this.#read = newer.read;
    }
    const due = events.filter(({ position }) => before === undefined || position < before);
    const last = due.at(-1);
    if (!last) return;
    this.#read = last.position + 1;
    this.#waiting = await mergeInOrder(thread, this.#waiting, due);
  }

  /** Gives the events in the order in which they were taken. */
  #takeWaiting(): FlowEvent[] {
    if (this.#waiting.length === 0 && this.#read === this.#flow.read) return [];
    const { open } = this.#flow;
    const end = open ? this.#waiting.findIndex(({ closes }) => closes?.call === open.call) : -1;
    const toEvents = (posts: readonly PostedEvent[]): FlowEvent[] =>
      posts.flatMap(({ event, closes }) => (closes ? [] : event));
    const events = toEvents(this.#waiting);
    const ending = this.#waiting[end];
    if (ending) this.#closeCall();
    if (ending && !ending.closes?.hasFailed) {
      // Events that came during the handler go first, unless they would close its action. The call has run, so it must
      // be counted.
      const earlier = toEvents(this.#waiting.slice(0, end));
      events.splice(this.#canTakeAfter(earlier, ending.event) ? earlier.length : 0, 0, ending.event);
    }
    this.#waiting = [];
    if (this.#read !== this.#flow.read) this.#flow = { ...this.#flow, read: this.#read };
    for (const event of events) this.#take(event);
    return events;
  }

  #closeCall(): void {
    const { open: _closed, ...flow } = this.#flow;
    this.#flow = flow;
  }

  #canTakeAfter(earlier: readonly FlowEvent[], event: FlowEvent): boolean {
    const spec = this.#spec;
    try {
      return (
        earlier.length === 0 ||
        spec.can(
          earlier.reduce((at, one) => spec.take(at, one), this.snapshot),
          event,
        )
      );
    } catch {
      return false;
    }
  }

  /**
   * Gives one event to the flow. If the machine throws, the event is dropped, since it would otherwise fail every later
   * message of the thread.
   */
  #take(event: FlowEvent): void {
    try {
      const next = this.#spec.take(this.snapshot, event);
      if (next !== this.snapshot || this.#spec.can(next, event)) this.#move(event.type, next);
    } catch (thrown) {
      this.#warn(`The flow threw on "${event.type}", and so didn't take it: ${toFailure(thrown).message}`);
    }
  }

  #move(event: string, snapshot: FlowSnapshot): void {
    this.#moves.push({ event, from: this.snapshot.value, ...toFlowState(snapshot) });
    if (snapshot !== this.snapshot) this.#flow = { ...this.#flow, snapshot };
  }

  #warn(message: string): void {
    this.#env.io.emit({ type: 'warning', message: this.#env.screen.mask(message) });
  }
}
