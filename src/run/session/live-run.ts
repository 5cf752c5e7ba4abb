import type { AnyActorRef } from 'xstate';
import type { LoopContext, Meter } from '../../../machines/loop/context.js';
import type { Phase } from '../../../machines/loop/events.js';
import { addUsage, type Usage } from '../../../machines/outcome.js';
import type { Emit, EventBody } from '../../define/events.js';
import { StreamLedger } from './stream-ledger.js';

/** What a session keeps for one run while its actor lives: its place in the tree, its streams, and what it has spent. */
export class LiveRun {
  readonly parent: LiveRun | undefined;
  readonly children = new Set<LiveRun>();
  readonly streams: StreamLedger;
  /** Where a stored run stopped. */
  readonly restoredAt: Phase | undefined;
  context: LoopContext;
  phase: Phase | undefined;
  /** Whether it can do nothing until a wait is answered or a child ends. */
  idle = false;
  /** Aborts the work of the current stage. */
  controller: AbortController | undefined;
  #usage: Usage;
  #workedMs: number;
  #workingSince: number | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  readonly #rootActor: () => AnyActorRef;

  constructor(
    context: LoopContext,
    restoredAt: Phase | undefined,
    parent: LiveRun | undefined,
    rootActor: () => AnyActorRef,
    publish: Emit,
  ) {
    this.context = context;
    this.restoredAt = restoredAt === 'start' ? undefined : restoredAt;
    this.parent = parent;
    this.streams = new StreamLedger(publish);
    this.#usage = context.meter.usage;
    this.#workedMs = context.meter.elapsedMs ?? 0;
    this.#rootActor = rootActor;
    parent?.children.add(this);
  }

  get actor(): AnyActorRef | undefined {
    return this.parent ? this.parent.actor?.getSnapshot().children[this.context.run.id] : this.#rootActor();
  }

  readonly emit = (event: EventBody): void => this.streams.pass(event, this.phase === 'finalize');

  readonly spend = (usage: Usage): void => {
    this.#usage = addUsage(this.#usage, usage);
  };

  readonly isOverBudget = (): boolean => this.#spent() !== undefined;

  /** Under the tightest token budget, this run's or an ancestor's. */
  tokensLeft(): number {
    const { tokens = Number.POSITIVE_INFINITY } = this.context.run.settings.budget;
    return Math.min(tokens - this.#tokensWithChildren(), this.parent?.tokensLeft() ?? Number.POSITIVE_INFINITY);
  }

  meter(): Meter {
    const spent = this.#spent();
    const timed = this.context.run.settings.budget.ms !== undefined;
    return { usage: this.#usage, ...(timed && { elapsedMs: this.#elapsedMs() }), ...(spent && { spent }) };
  }

  stopChildren(): void {
    const type = this.context.outcome?.reason === 'budget' ? 'budget.expired' : 'cancel';
    for (const { actor, context } of this.children)
      if (context.outcome?.status !== 'cancelled' && actor?.getSnapshot().status === 'active') actor.send({ type });
  }

  startClock(): void {
    const { ms } = this.context.run.settings.budget;
    if (ms === undefined || this.#workingSince !== undefined) return;
    this.#workingSince = Date.now();
    this.#timer = setTimeout(
      () => this.actor?.send({ type: 'budget.expired', meter: this.meter() }),
      Math.max(0, ms - this.#workedMs),
    );
  }

  stopClock(): void {
    this.#workedMs = this.#elapsedMs();
    this.#workingSince = undefined;
    clearTimeout(this.#timer);
  }

  #elapsedMs(): number {
    return this.#workedMs + (this.#workingSince === undefined ? 0 : Date.now() - this.#workingSince);
  }

  #spent(): Meter['spent'] {
    const { tokens, ms } = this.context.run.settings.budget;
    if (tokens !== undefined && this.#tokensWithChildren() >= tokens) return 'tokens';
    if (ms !== undefined && this.#elapsedMs() >= ms) return 'ms';
    return this.parent ? this.parent.#spent() : undefined;
  }

  #tokensWithChildren(): number {
    let tokens = this.#usage.input + this.#usage.output;
    for (const child of this.children) tokens += child.#tokensWithChildren();
    return tokens;
  }
}
