// A run's steps, indexed as they arrive, so that any moment of it can be shown at once.

import type { LoopContext } from '../../../machines/loop/context.js';
import { type Phase, stateIdOf } from '../../../machines/loop/position.js';
import { addUsage, noUsage, type Usage } from '../../../machines/outcome.js';
import type { RunEvent } from '../../../src/define/events.js';
import { applyStep, isEnded } from '../../../src/store/steps.js';
import type { WatchedStep } from '../../protocol.js';
import { Flows, type Refusal } from './flows.js';
import { Story } from './story.js';

/** A context is kept this often. The others are made from it when asked for. */
const FRAMES_PER_KEPT_CONTEXT = 32;
/** On the clock, a wait for a person takes no longer than this, or it would squeeze all work out of sight. */
const MAX_IDLE_MS = 500;
const IDLE_PHASES: readonly Phase[] = ['approval', 'waiting', 'delegating'];

/** One run of the tree. */
export type Actor = {
  readonly id: string;
  readonly loop: string;
  readonly input: string;
  readonly depth: number;
  /** Its number among its parent's children, after its ancestors' numbers. Empty for the root. */
  readonly place: string;
  /** The vars that it was started with, and its options, each as JSON. */
  readonly given: ReadonlyMap<string, string>;
  /** All the tree's runs of its loop, itself included. */
  readonly twins: readonly Actor[];
  readonly children: Actor[];
  readonly frames: Frame[];
  readonly turns: Map<number, Turn>;
  readonly moves: Map<string, Move>;
  latest: LoopContext;
};

/** One way into a state, with the frames that took it. `from` and `to` are the ids of states. */
export type Move = { readonly from?: string; readonly to: string; readonly cause: string; readonly frames: Frame[] };

/** Turn 0 is what comes before the first prompt. */
export type Turn = {
  readonly index: number;
  readonly actor: Actor;
  readonly number: number;
  readonly frames: Frame[];
  readonly events: RunEvent[];
  readonly refusals: Refusal[];
};

/** A place on the scrubber: one actor has entered a state. */
export type Frame = {
  readonly index: number;
  readonly step: WatchedStep;
  /** The id of the chart's state. */
  readonly state: string;
  readonly turn: Turn;
  /** Milliseconds of work since the start. */
  readonly clock: number;
  readonly events: RunEvent[];
  /** The whole tree's, so far. */
  usage: Usage;
  /** The same actor's. */
  readonly previous?: Frame;
  next?: Frame;
  readonly kept?: LoopContext;
};

export class Replay {
  readonly steps: WatchedStep[] = [];
  readonly frames: Frame[] = [];
  readonly turns: Turn[] = [];
  readonly actors = new Map<string, Actor>();
  readonly actionNames = new Set<string>();
  readonly story = new Story();
  readonly flows = new Flows();
  /** What has happened since the last step. */
  pending: readonly RunEvent[] = [];
  readonly #byLoop = new Map<string, Actor[]>();
  readonly #busy = new Set<Actor>();
  #clock = 0;

  append(steps: readonly WatchedStep[]): this {
    for (const step of steps) {
      const gap = Math.max(0, step.at - (this.steps.at(-1)?.at ?? step.at) - (step.pausedMs ?? 0));
      if (step.cause !== 'run.restored') this.#clock += this.#busy.size > 0 ? gap : Math.min(gap, MAX_IDLE_MS);
      this.steps.push(step);
      const frame = step.cause === 'flush' ? this.frames.at(-1) : this.#addFrame(step);
      if (frame) for (const event of step.events) this.#addEvent(event, frame);
    }
    this.pending = [];
    return this;
  }

  #addFrame(step: WatchedStep): Frame {
    const { context, ...position } = applyStep(this.actors.get(step.runId)?.latest, step);
    const actor = this.actors.get(step.runId) ?? this.#addActor(context);
    const turn = actor.turns.get(context.iteration) ?? this.#addTurn(actor, context.iteration);
    const previous = actor.frames.at(-1);
    const frame: Frame = {
      index: this.frames.length,
      step,
      state: stateIdOf(position),
      turn,
      clock: this.#clock,
      events: [],
      usage: this.frames.at(-1)?.usage ?? noUsage,
      previous,
      kept: actor.frames.length % FRAMES_PER_KEPT_CONTEXT === 0 ? context : undefined,
    };
    if (previous) previous.next = frame;
    const from = previous?.state;
    if (context.flow && (!previous || context.flow !== actor.latest.flow))
      this.flows.addState(actor.loop, context.flow, frame.index);
    actor.latest = context;
    for (const { frames } of [this, actor, turn]) frames.push(frame);
    this.#busy[isEnded(step.phase) || IDLE_PHASES.includes(step.phase) ? 'delete' : 'add'](actor);

    if (step.cause !== 'steer') {
      const to = frame.state;
      const key = `${from} ${to} ${step.cause}`;
      const move = actor.moves.get(key) ?? { from, to, cause: step.cause, frames: [] };
      actor.moves.set(key, move);
      move.frames.push(frame);
    }
    return frame;
  }

  #addActor(latest: LoopContext): Actor {
    const { id, loop, input, ancestors, parentId = '', givenVars = [] } = latest.run;
    const values = [...givenVars.map((name) => [name, latest.vars[name]] as const), ...Object.entries(latest.options)];
    const given = new Map(values.map(([name, value]) => [name, JSON.stringify(value) ?? '']));
    const place = ancestors.length > 0 ? id.split('.').slice(-ancestors.length).join('.') : '';
    const twins = this.#byLoop.get(loop) ?? [];
    const empty = { children: [], frames: [], turns: new Map(), moves: new Map() };
    const actor: Actor = { id, loop, input, depth: ancestors.length, place, given, twins, latest, ...empty };
    twins.push(actor);
    this.#byLoop.set(loop, twins);
    this.actors.get(parentId)?.children.push(actor);
    this.actors.set(id, actor);
    return actor;
  }

  #addTurn(actor: Actor, number: number): Turn {
    const turn: Turn = { index: this.turns.length, actor, number, frames: [], events: [], refusals: [] };
    actor.turns.set(number, turn);
    this.turns.push(turn);
    return turn;
  }

  #addEvent(event: RunEvent, frame: Frame): void {
    frame.events.push(event);
    const turn = this.actors.get(event.runId)?.turns.get(event.iteration);
    turn?.events.push(event);
    if (event.type === 'flow.refused') turn?.refusals.push({ ...event, index: frame.index });
    this.story.add(event, frame.index, frame.previous?.step.phase === 'join');
    this.flows.addEvent(event, frame.index);
    if (event.type === 'usage') frame.usage = addUsage(frame.usage, event);
    if (event.type === 'action') this.actionNames.add(event.name);
  }
}

/** What a turn's last state did shows only in the next turn's first frame. */
export function contextAfter({ frames }: Turn): LoopContext {
  const last = frames.at(-1) as Frame;
  return contextAt(last.next ?? last);
}

export function contextAt(frame: Frame): LoopContext {
  if (!frame.next) return frame.turn.actor.latest;
  return frame.kept ?? applyStep(contextAt(frame.previous as Frame), frame.step).context;
}
