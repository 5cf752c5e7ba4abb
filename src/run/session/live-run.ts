import type { AnyActorRef } from 'xstate';
import type { Checkpoint } from '../../../machines/loop/checkpoint.js';
import type { LoopContext, Meter } from '../../../machines/loop/context.js';
import { hasFloor, type Shown } from '../../../machines/loop/context.js';
import { holdsAnswer } from '../../../machines/loop/guards.js';
import type { Phase, Position } from '../../../machines/loop/position.js';
import type { StageInput } from '../../../machines/loop/setup.js';
import {
  type Allowance,
  addUsage,
  findSpentBudget,
  noUsage,
  type Outcome,
  subtractUsage,
  type Usage,
} from '../../../machines/outcome.js';
import { ANSWER_NODE, type EventBody } from '../../define/events.js';
import { withoutUndefined } from '../../define/json/copy.js';
import type { StreamEvent } from '../../define/text-stream.js';
import type { LoopActor } from './actor.js';
import { AnswerStream } from './answer-stream.js';
import { Places } from './places.js';
import type { Publisher } from './publisher.js';

const liveRuns = new WeakMap<AnyActorRef, LiveRun>();

/** What a loop's actor can't keep in its JSON: its streams, its clock, and what it has spent since its last step. */
export class LiveRun {
  readonly actor: LoopActor;
  /** The parent run, found through XState's own tree of actors. */
  readonly parent: LiveRun | undefined;
  /** The stream of the run's answer. A handoff passes it on as its parent's. */
  readonly answer: AnswerStream;
  /** Whether the answer has to wait for a guard: the run's own, or one of a parent that handed off to it. */
  readonly holdsAnswer: boolean;
  /** The run's context as of its last step. */
  context: LoopContext;
  position: (Position & Pick<Checkpoint, 'starts'>) | undefined;
  /**
   * The event that ended the last step, with the context after it. It is kept here while the chart asks which guard is
   * due, and is stored with the next step.
   */
  unrecorded: StageInput | undefined;
  /** Whether the current state is stored, and its work has begun. */
  hasBegun = false;
  /** Starts queued children in the places that are free. It is set while the run is in `delegating`. */
  fillPlaces: (() => void) | undefined;
  /** Aborts the work of the current stage. */
  controller: AbortController | undefined;
  readonly #publisher: Publisher;
  #places: Places | undefined;
  #latestStream: string | undefined;
  /** The reasoning of the current turn, by its stream, if the run's message shows it. */
  readonly #reasoning = new Map<string, string>();
  #runsBelow = 0;
  #usage: Usage;
  #workedMs: number;
  #workingSince: number | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  static of(actor: AnyActorRef | undefined): LiveRun | undefined {
    return actor && liveRuns.get(actor);
  }

  constructor(actor: LoopActor, context: LoopContext, publisher: Publisher) {
    const { run, meter } = context;
    liveRuns.set(actor, this);
    this.actor = actor;
    this.parent = LiveRun.of(actor._parent);
    this.context = context;
    this.#publisher = publisher;
    this.#usage = meter.usage;
    this.#workedMs = meter.elapsedMs ?? 0;
    for (const above of this.#listLineage()) above.#runsBelow += context.spawned + context.spawnedBelow;
    const floor = run.handoff && this.parent;
    this.holdsAnswer = holdsAnswer(run) || (floor?.holdsAnswer ?? false);
    this.answer = new AnswerStream(
      (event) => (floor ? floor.emit(this.#withOrigin(event)) : publisher.publish(event, this.context)),
      this.holdsAnswer,
    );
  }

  get phase(): Phase | undefined {
    return this.position?.phase;
  }

  /** Limits how many of this run's children work at once. */
  get places(): Places {
    this.#places ??= new Places(this.context.run.settings.concurrency);
    return this.#places;
  }

  get children(): LiveRun[] {
    const actors: Record<string, AnyActorRef | undefined> = this.actor.getSnapshot().children;
    return Object.values(actors).flatMap((actor) => LiveRun.of(actor) ?? []);
  }

  /** This run, and then its descendants. */
  get tree(): LiveRun[] {
    return [this, ...this.children.flatMap((child) => child.tree)];
  }

  /** Whether the run can do nothing until a wait is answered, here or in a descendant. */
  get isResting(): boolean {
    return (
      this.hasBegun && this.actor.getSnapshot().hasTag('resting') && this.children.every((child) => child.isResting)
    );
  }

  /**
   * Takes a place among the run's siblings, and one for each ancestor. Returns a promise only if it has to wait for
   * one.
   */
  takePlaces(): Promise<void> | undefined {
    const { parent } = this;
    const own = parent?.places.take(this.context.run.id);
    return own ? own.then(() => parent?.takePlaces()) : parent?.takePlaces();
  }

  /** Gives this run's place to a sibling if the run only waits. Its parent may then only wait too. */
  leavePlaceIfResting(): void {
    if (!this.parent || !this.isResting) return;
    this.parent.places.leave(this.context.run.id);
    this.parent.fillPlaces?.();
  }

  readonly emit = (event: EventBody): void => {
    if ('nodeId' in event) {
      if (event.type === 'stream.start') this.#latestStream = event.streamId;
      this.#noteReasoning(event);
      if (event.nodeId === ANSWER_NODE) this.answer.pass(event);
      else this.#publisher.publish(event, this.context);
    } else if (event.type === 'reference') {
      const streamId = event.streamId ?? this.#latestStream;
      if (this.answer.isHeld(streamId) || (!event.streamId && this.phase === 'finalize')) this.answer.cite(event);
      else this.#publisher.publish({ ...event, streamId }, this.context);
    } else {
      this.#publisher.publish(event, this.context);
    }
  };

  /** What has streamed in this tree, and isn't in any run's history yet. */
  get shown(): Shown | undefined {
    const reasoning = this.tree.flatMap((run) => [...run.#reasoning.values()].filter(Boolean)).join('\n');
    const shown = withoutUndefined({ text: this.answer.text || undefined, reasoning: reasoning || undefined });
    return shown.text || shown.reasoning ? shown : undefined;
  }

  /** Forgets the streamed remark and reasoning, which are stored or gone now that the reply is accepted or rejected. */
  endReply(): void {
    this.#reasoning.clear();
    for (const run of hasFloor(this.context.run) ? this.#listLineage() : []) run.answer.forgetRemark();
  }

  #noteReasoning(event: StreamEvent): void {
    const known = this.#reasoning.get(event.streamId);
    if (event.type === 'stream.start' && event.isReasoning) this.#reasoning.set(event.streamId, '');
    else if (event.type === 'stream.discard') this.#reasoning.delete(event.streamId);
    else if (event.type === 'stream.delta' && known !== undefined)
      this.#reasoning.set(event.streamId, known + event.text);
  }

  #withOrigin(event: EventBody): EventBody {
    const { run, iteration } = this.context;
    return event.type === 'stream.start' ? { from: { runId: run.id, iteration }, ...event } : event;
  }

  /**
   * Streams the run's final answer. A handoff shows none if it has failed or its parent's guards hold answers, since
   * the parent then decides.
   */
  deliver(outcome: Outcome): void {
    const isKept = this.context.run.handoff && (outcome.status === 'failed' || this.parent?.holdsAnswer);
    for (const reference of this.answer.deliver(isKept ? { ...outcome, answer: undefined } : outcome)) {
      if (isKept) this.parent?.answer.cite(reference);
      else this.#publisher.publish({ ...reference, streamId: reference.streamId ?? this.#latestStream }, this.context);
    }
  }

  readonly spend = (usage: Usage): void => {
    this.#usage = addUsage(this.#usage, usage);
  };

  readonly isOverBudget = (): boolean => this.#findSpent() !== undefined;

  /** Returns what may still be spent under the tightest of the budgets of this run and its ancestors. */
  computeAllowance(): Allowance {
    const left = this.#listLineage().flatMap((run) => Object.entries(run.#computeOwnAllowance()));
    // The entries are sorted from the largest down, so `fromEntries` keeps the smallest of each kind.
    return Object.fromEntries(left.sort(([, a], [, b]) => b - a));
  }

  /**
   * Counts this many more runs below this one. If they would pass a `maxRuns`, it counts none and returns the nearest
   * run with that limit.
   */
  reserveRuns(runs: number): LiveRun | undefined {
    const full = this.#listLineage().find((run) => run.#runsBelow + runs > run.context.run.settings.maxRuns);
    if (!full) for (const run of this.#listLineage()) run.#runsBelow += runs;
    return full;
  }

  readMeter(): Meter {
    const spent = this.#findSpent();
    const timed = this.context.run.settings.budget.ms !== undefined;
    return { usage: this.#usage, ...(timed && { elapsedMs: this.#elapsedMs() }), ...(spent && { spent }) };
  }

  startClock(): void {
    const { ms } = this.context.run.settings.budget;
    if (ms === undefined || this.#workingSince !== undefined) return;
    this.#workingSince = Date.now();
    this.#timer = setTimeout(
      () => this.actor.send({ type: 'budget.expired', meter: this.readMeter() }),
      Math.max(0, ms - this.#workedMs),
    );
  }

  stopClock(): void {
    this.#workedMs = this.#elapsedMs();
    this.#workingSince = undefined;
    clearTimeout(this.#timer);
  }

  #listLineage(): LiveRun[] {
    return this.parent ? [this, ...this.parent.#listLineage()] : [this];
  }

  #elapsedMs(): number {
    return this.#workedMs + (this.#workingSince === undefined ? 0 : Date.now() - this.#workingSince);
  }

  #findSpent(): Meter['spent'] {
    const { ms } = this.context.run.settings.budget;
    const kind = findSpentBudget(this.#computeOwnAllowance());
    if (kind) return kind;
    if (ms !== undefined && this.#elapsedMs() >= ms) return 'ms';
    return this.parent ? this.parent.#findSpent() : undefined;
  }

  #computeOwnAllowance(): Allowance {
    const { budget } = this.context.run.settings;
    if (budget.tokens === undefined && budget.usd === undefined) return {};
    return subtractUsage(
      budget,
      this.tree.reduce((usage, run) => addUsage(usage, run.#usage), noUsage),
    );
  }
}
