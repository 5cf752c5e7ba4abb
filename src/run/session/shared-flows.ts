// Keeps the flows of one tree of runs. All the runs of one loop share that loop's flow, and the calls that it names go
// one at a time.
import {
  type FlowReport,
  type PostedEvent,
  type QueuedEvent,
  type TreeFlows,
  USER_MESSAGE,
} from '../../../machines/flow.js';
import { callsSideBySide } from '../../../machines/loop/batch.js';
import type { Checkpoint, Task } from '../../../machines/loop/checkpoint.js';
import type { LoopContext } from '../../../machines/loop/context.js';
import { isAction, type LoopEvent } from '../../../machines/loop/events.js';
import { nameCall } from '../../../machines/loop/gate.js';
import { countClearedSteers, findSteer } from '../../../machines/loop/steering.js';
import { Places } from './places.js';

/**
 * The stages that may move a flow: those that run a loop's own code or build its prompt. A wait may not, since it can
 * end while another run has the thread.
 */
const MOVING_STAGES: readonly string[] = [
  'start',
  'init',
  'prompt',
  'verify',
  'gate',
  'handle',
  'join',
  'postIteration',
  'guard',
  'finalize',
];

/**
 * A stage's task, with its flow added. `settle` is given the stage's event just before the chart is, and accepts or
 * drops its report.
 */
export interface FlowWork<Given extends Task> {
  readonly task: Given;
  settle(event: LoopEvent): LoopEvent;
}

/**
 * Holds the snapshot of each loop's flow, which is stored with each step, and the events that wait for it. If a sibling
 * run has moved a flow since a stage began, that stage's report is dropped, and its events are left for the next stage.
 */
export class SharedFlows {
  #flows: TreeFlows = { version: 0, kept: [], posts: [] };
  /** A lock for each loop's flow. It is held by the run whose call is at the gate or in its handler. */
  readonly #gates = new Map<string, Places>();
  /** The runs whose open call was admitted in this session, and not before a restart. */
  readonly #admitted = new Set<string>();
  readonly #findRoot: () => LoopContext;

  constructor(checkpoints: readonly Checkpoint[], findRoot: () => LoopContext) {
    this.#findRoot = findRoot;
    for (const { phase, context } of checkpoints) {
      if (context.flows && context.flows.version > this.#flows.version) this.#flows = context.flows;
      if (phase === 'handle' && context.action?.flow === 'admitted') this.enterGate(context);
    }
  }

  /** Adds the flows to a context that is about to be stored. */
  addTo(context: LoopContext): LoopContext {
    return { ...context, flows: this.#flows };
  }

  post(...events: readonly (PostedEvent & { readonly id?: string })[]): void {
    const { version, posts } = this.#flows;
    const added = events
      .filter(({ id }) => !posts.some((post) => post.id === id))
      .map((post, index): QueuedEvent => ({ ...post, id: post.id ?? `${version}.${index}`, takenBy: [] }));
    if (added.length > 0) this.#change({ posts: [...posts, ...added] });
  }

  /**
   * Queues a `user.message` for each thing that the user has said and this run's guards have passed. Each is queued
   * once, however many runs and stages find it.
   */
  postWords(context: LoopContext, stage?: string): void {
    const { run, replied, held, outcome } = context;
    const say = (id: string, text: string | undefined, place: Pick<PostedEvent, 'number' | 'waitId'>): void => {
      if (text) this.post({ id, event: { type: USER_MESSAGE, text }, ...place });
    };
    if (stage === 'init' && !run.parentId) say('message', run.redactedInput ?? run.input, { number: 0 });
    const last = this.#flows.posts.findLast(({ number }) => number)?.number ?? 0;
    for (let number = last + 1; number <= countClearedSteers(context); number++)
      say(`steer ${number}`, findSteer(context, number), { number });
    // The reason for a denial is left out, since it is from an approver, who may not be the user.
    if (replied && replied.approved === undefined && !held && !outcome)
      say(replied.waitId, replied.text, { waitId: replied.waitId });
  }

  /** Takes the lock on the loop's flow. Returns a promise if the run has to wait for another run's call. */
  enterGate({ run }: LoopContext): Promise<void> | undefined {
    const gate = this.#gates.get(run.loop) ?? new Places(1);
    this.#gates.set(run.loop, gate);
    return gate.take(run.id);
  }

  holdsGate({ run }: LoopContext): boolean {
    return this.#gates.get(run.loop)?.isHeldBy(run.id) ?? false;
  }

  /**
   * Releases the lock when a run enters any state but `gate` and `handle`. If the work that it left hadn't begun, its
   * open call is dropped.
   */
  leave(before: LoopContext, after: LoopContext, hasBegun: boolean): void {
    const { id, loop } = after.run;
    const kept = this.#find(loop);
    if (this.#admitted.delete(id) && !hasBegun && kept?.open?.call === nameCall(before)) {
      const { open: _neverStarted, ...flow } = kept;
      this.#change({ kept: this.#replace({ ...flow, version: flow.version + 1, isOwn: true }) });
    }
    this.#gates.get(loop)?.leave(id);
    // The run is ending in the middle of a batch. The events that its finished calls sent still count.
    if (after.outcome && callsSideBySide(after).length === 0)
      for (const { result } of callsSideBySide(before)) if (result) this.post(...listSent(result, loop));
  }

  /**
   * Prepares a stage's task with its flow and the queued events. `latest` is the run's context, with any steers that
   * have come since the task was made.
   */
  begin<Given extends Task>(task: Given, latest: LoopContext): FlowWork<Given> {
    const { stage, context } = task;
    const { id, loop, thread, flow } = context.run;
    this.postWords(latest, stage);
    const kept = this.#find(loop);
    const isOthers = (): boolean => this.#gates.get(loop)?.free === 0 && !this.holdsGate(context);
    const putOff = (event: LoopEvent, report?: FlowReport): LoopEvent => {
      const own = event.flow?.own ?? listSent(event, loop);
      if (own.length === 0 && !event.flow && !report) return withoutAdmission(event);
      this.post(...own.map((post) => ({ ...post, loop, ...(context.wait && { waitId: context.wait.waitId }) })));
      const { flow: _dropped, ...bare } = withoutAdmission(event);
      return (report ? { ...bare, flow: report } : bare) as LoopEvent;
    };
    const lookOnly = (event: LoopEvent): LoopEvent => {
      const snapshot = this.#find(loop)?.snapshot;
      return putOff(event, snapshot && { snapshot, lead: { isDisturbed: true } });
    };
    if (flow !== 'own' || !MOVING_STAGES.includes(stage)) return { task, settle: putOff };
    if (isOthers()) return { task: { ...task, context: { ...context, flow: kept?.snapshot } }, settle: lookOnly };

    const posts = this.#findDue(stage, latest);
    const given = context.refused === undefined ? posts : posts.filter((post) => post.loop);
    // A cancelled run doesn't wait for its thread, so another run may be moving the flow there. Its report is shown but
    // not kept.
    const lacksThread = thread !== undefined && this.#findRoot().outcome?.status === 'cancelled';
    const settle = (event: LoopEvent): LoopEvent => {
      const { kept: next, own, ...report } = event.flow ?? {};
      if (!next) return putOff(event);
      if (lacksThread) return putOff(event, report as FlowReport);
      const opensCall = next.open?.call === nameCall(context);
      const isOvertaken = (own !== undefined || opensCall) && this.#findDue(stage, latest).length > posts.length;
      if (isOthers() || this.#find(loop) !== kept || isOvertaken) return lookOnly(event);
      this.#accept(next, kept, posts);
      if (opensCall) {
        this.enterGate(context);
        this.#admitted.add(id);
      }
      return { ...event, flow: report as FlowReport };
    };
    return { task: { ...task, flow: { kept, posts: given } }, settle };
  }

  #accept(
    next: TreeFlows['kept'][number],
    was: TreeFlows['kept'][number] | undefined,
    taken: readonly QueuedEvent[],
  ): void {
    const isSame = next.version === was?.version;
    if (isSame && taken.length === 0) return;
    // The user's words stay queued, for the flows of children that have yet to start.
    const posts = this.#flows.posts.flatMap((post) =>
      !taken.some(({ id }) => id === post.id)
        ? post
        : post.loop
          ? []
          : { ...post, takenBy: [...post.takenBy, next.loop] },
    );
    this.#change({ posts, ...(!isSame && { kept: this.#replace(next) }) });
  }

  /**
   * Returns the queued events that this stage may give to its flow. The user's words count only once the run's own
   * input guards have passed them.
   */
  #findDue(stage: string, context: LoopContext): QueuedEvent[] {
    const { loop } = context.run;
    const hearsWords = stage !== 'start' && !(stage === 'guard' && context.iteration === 0 && !context.opening);
    return this.#flows.posts.filter((post) =>
      post.loop
        ? post.loop === loop
        : hearsWords && !post.takenBy.includes(loop) && (post.number ?? 0) <= countClearedSteers(context),
    );
  }

  #find(loop: string): TreeFlows['kept'][number] | undefined {
    return this.#flows.kept.find((flow) => flow.loop === loop);
  }

  #replace(flow: TreeFlows['kept'][number]): TreeFlows['kept'] {
    return [...this.#flows.kept.filter(({ loop }) => loop !== flow.loop), flow];
  }

  #change(change: Partial<TreeFlows>): void {
    this.#flows = { ...this.#flows, ...change, version: this.#flows.version + 1 };
  }
}

export function listSent(event: LoopEvent, loop: string): PostedEvent[] {
  return (('send' in event && event.send) || []).map((sent) => ({ event: sent, loop }));
}

/** Takes back the flow's admission of a call, which then goes to the gate for the flow to be asked again. */
function withoutAdmission(event: LoopEvent): LoopEvent {
  if (isAction(event) && event.action.flow) return { ...event, action: { ...event.action, flow: 'named' } };
  return event.type === 'gate.passed' && event.admission ? { ...event, admission: 'named' } : event;
}
