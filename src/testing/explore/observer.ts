// Keeps what the search needs to know of the runs in one path, from their steps and events.
import { type FlowState, type KeptFlow, toFlowState } from '../../../machines/flow.js';
import { lastTurn } from '../../../machines/history.js';
import type { JsonObject } from '../../../machines/json.js';
import type { LoopContext } from '../../../machines/loop/context.js';
import type { RunEvent } from '../../define/events.js';
import { nameState } from '../../define/flow/flow.js';
import type { GuardSpec } from '../../define/guard.js';
import type { LoopSpec } from '../../define/loop.js';
import { listAllowedActions } from '../../model/prompt/offered.js';
import { type Checkpoint, isEnded } from '../../store/steps.js';

const BUILT_IN_GUARDS: readonly string[] = ['spin', 'reflection', 'verification', 'perception'];

/** A reply that the engine has just finished with, to which the model might have added another call. */
export interface EndedReply {
  /** The context in which the model wrote it. */
  readonly asked: LoopContext;
  readonly allowed: readonly string[];
  /** Everything that another call in this reply would depend on, except the deps. */
  readonly state: unknown;
}

export class Observer {
  /** Each run's latest checkpoint, in the order in which the runs began. */
  readonly latest = new Map<string, Checkpoint>();
  /** Each loop's flow. A run that waits has an older copy, so the one with the highest version is kept. */
  readonly flows = new Map<string, KeptFlow>();
  /**
   * The replies that ended in the latest move, by run. It has only those where one more call in the same reply could
   * act differently from that call in the next turn.
   */
  readonly endedReplies = new Map<string, EndedReply>();
  /** The actions whose handler has returned. */
  readonly handled = new Set<string>();
  /** What has come of the latest move, in sentences. */
  effects: string[] = [];
  /** Set if a call of the latest move was refused, by the flow or else by its `verify`. */
  refusedBy: 'flow' | 'verify' | undefined;
  /** How many of those effects came before the crash, if there was one. */
  crashedAt: number | undefined;
  vars: JsonObject;
  rootId = '';
  readonly #loops: ReadonlyMap<string, LoopSpec>;
  readonly #root: LoopSpec;
  readonly #sharedGuards: readonly GuardSpec[];
  readonly #asked = new Map<string, LoopContext>();

  constructor(root: LoopSpec, loops: ReadonlyMap<string, LoopSpec>, sharedGuards: readonly GuardSpec[]) {
    this.#root = root;
    this.#loops = loops;
    this.#sharedGuards = sharedGuards;
    this.vars = root.vars;
  }

  get flow(): FlowState | undefined {
    const { name, flow } = this.#root;
    return flow && toFlowState(this.flows.get(name)?.snapshot ?? flow.initial);
  }

  get live(): Checkpoint[] {
    return [...this.latest.values()].filter(({ phase }) => !isEnded(phase));
  }

  beginMove(): void {
    this.effects = [];
    this.crashedAt = undefined;
    this.refusedBy = undefined;
    this.endedReplies.clear();
  }

  noteStep(rootId: string, checkpoint: Checkpoint): void {
    const { phase, context, cause } = checkpoint;
    const { id } = context.run;
    const before = this.latest.get(id);
    this.latest.set(id, checkpoint);
    this.rootId = rootId;
    for (const kept of context.flows?.kept ?? [])
      if (kept.version >= (this.flows.get(kept.loop)?.version ?? 0)) this.flows.set(kept.loop, kept);
    // Until `init` has copied them, a later message's run has only the default vars, which say nothing of the thread.
    const root = this.latest.get(rootId)?.context;
    if (root && (root.opening || this.latest.size === 1 || before?.phase === 'init')) this.vars = root.vars;

    if (cause === 'reply.rejected' || cause === 'call.rejected') this.refusedBy ??= 'verify';
    if (before && ['handle', 'applying'].includes(before.phase) && cause.startsWith('op.'))
      this.handled.add(nameAction(before.context));
    if (!this.endedReplies.has(id) && this.#endsReplyToEffect(checkpoint)) this.#noteEndedReply(context);
    if (phase === 'llm' && cause !== 'run.restored') this.#asked.set(id, context);
  }

  noteCrash(): void {
    this.crashedAt = this.effects.length;
  }

  noteEvent(event: RunEvent): void {
    if (event.type === 'flow.refused') this.refusedBy = 'flow';
    const effect = tellEvent(event);
    if (effect) this.effects.push(effect);
  }

  /**
   * Two calls in one reply do the same as in two turns, unless something stands between the turns or the calls may run
   * side by side. Only then does the search try both.
   */
  #endsReplyToEffect({ phase, point, context }: Checkpoint): boolean {
    if (point === 'turn' && !BUILT_IN_GUARDS.includes(phase)) return true;
    if (phase === 'limits' || context.outcome?.reason === 'spin') return true;
    if (phase !== 'prompt' || context.attempts.faults.length > 0) return false;
    const { actions, guards } = this.#loops.get(context.run.loop) as LoopSpec;
    return (
      (context.thisTurn.only ?? context.thisTurn.without) !== undefined ||
      this.refusedBy === 'verify' ||
      actions.get(lastTurn(context.history).calls.at(-1)?.action ?? '')?.parallel === true ||
      [...this.#sharedGuards, ...guards].some(({ track }) => track)
    );
  }

  #noteEndedReply(context: LoopContext): void {
    const asked = this.#asked.get(context.run.id);
    const { iteration, calls } = lastTurn(context.history);
    if (asked?.iteration !== iteration) return;
    const loop = this.#loops.get(context.run.loop) as LoopSpec;
    const allowed = listAllowedActions(loop, asked).map(({ name }) => name);
    const batch = calls.slice(calls.findLastIndex(({ action }) => !loop.actions.get(action)?.parallel) + 1);
    const beside = batch.length > 0 && [asked.vars, batch.map(({ action, args }) => [action, args])];
    const state = [
      allowed,
      context.vars,
      context.flow,
      pickOwnGuards(asked),
      pickOwnGuards(context),
      context.nextTurn.only,
      context.nextTurn.without,
      beside,
    ];
    this.endedReplies.set(context.run.id, { asked, allowed, state });
  }
}

export function nameAction({ history, call }: LoopContext): string {
  return lastTurn(history).calls[call]?.action ?? '';
}

/** The built-in guards' states are left out, since they change with every turn. */
export function pickOwnGuards({ guards }: LoopContext): unknown[] {
  return Object.entries(guards).filter(([name]) => !BUILT_IN_GUARDS.includes(name));
}

function tellEvent(event: RunEvent): string | undefined {
  const show = JSON.stringify;
  switch (event.type) {
    case 'flow':
      return show(event.from) === show(event.value) ? undefined : `The flow moves to ${nameState(event.value)}.`;
    case 'flow.refused':
      return `The flow refuses ${event.name}.`;
    case 'action.failed':
      return event.isUnknown
        ? `The outcome of ${event.name} is unknown.`
        : `${event.name} throws ${show(event.error.message)}`;
    case 'wait':
      return event.kind === 'question' ? `The user is asked ${show(event.question)}` : undefined;
    case 'result':
      return event.status === 'failed'
        ? `The run of ${event.loop} fails with ${event.reason}: ${show(event.error?.message ?? '')}`
        : undefined;
    default:
      return undefined;
  }
}
