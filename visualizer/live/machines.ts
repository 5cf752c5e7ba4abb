// The app's own machines, as its actor system tells of them.
import type { AnyActorRef, AnyMachineSnapshot, AnyStateMachine, AnyStateNode, InspectionEvent } from 'xstate';
import type { Json } from '../../machines/json.js';
import { toShownJson } from '../../src/define/json/copy.js';
import { toFailure } from '../../src/define/json/failure.js';
import { graphOf } from '../chart/graph.js';
import type { ListedMachine, MachineMove, ShownMachine } from '../protocol.js';

/** Older ones are forgotten, the ended ones first, so that a long-lived program doesn't grow. */
const MAX_MACHINES = 200;
const MAX_MOVES = 200;
const MAX_CHILDREN = 200;
const MAX_CONTEXT_CHARS = 200_000;

type Watched = {
  readonly id: string;
  readonly depth: number;
  readonly machine: AnyStateMachine;
  snapshot?: AnyMachineSnapshot;
  readonly moves: MachineMove[];
  /** Those taken since the last snapshot. */
  arrows: [string, string][];
  readonly visits: Map<string, number>;
  readonly children: ShownMachine['children'][number][];
};

export class Machines {
  readonly #byActor = new WeakMap<object, Watched>();
  readonly #byId = new Map<string, Watched>();
  readonly #changed: () => void;
  #count = 0;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  get list(): ListedMachine[] {
    return [...this.#byId.values()].filter(({ snapshot }) => snapshot).map(listed);
  }

  shown(id: string): ShownMachine | undefined {
    const watched = this.#byId.get(id);
    if (!watched?.snapshot) return undefined;
    const { machine, snapshot, moves, visits, children } = watched;
    const error = snapshot.status === 'error' ? toFailure(snapshot.error).message : undefined;
    const context = contextOf(snapshot);
    return { ...listed(watched), graph: graphOf(machine), moves, visits: [...visits], context, error, children };
  }

  see(seen: InspectionEvent): void {
    const actor = seen.actorRef as AnyActorRef;
    if (seen.type === '@xstate.actor') this.#add(actor);
    const watched = this.#byActor.get(actor);
    if (!watched) return;
    if (seen.type === '@xstate.microstep') {
      for (const { source, target = [] } of seen._transitions)
        watched.arrows.push(...target.map(({ id }): [string, string] => [source.id, id]));
    } else if (seen.type === '@xstate.snapshot') {
      move(watched, seen.snapshot as AnyMachineSnapshot, seen.event.type);
      this.#changed();
    }
  }

  /** Lists a loop's run, or a machine, under the nearest machine above its actor. */
  adopt(actor: AnyActorRef, kind: 'run' | 'machine', id: string): Watched | undefined {
    if (!actor._parent) return undefined;
    const parent = this.#byActor.get(actor._parent);
    if (!parent) return this.adopt(actor._parent, kind, id);
    const invokes = (node: AnyStateNode): AnyStateNode[] => [
      ...(node.invoke.some((invoked) => invoked.id === actor.id) ? [node] : []),
      ...Object.values(node.states).flatMap(invokes),
    ];
    // Several states may invoke under one id. The one that has just been entered is meant.
    const states = invokes(parent.machine.root);
    const state = states.find((node) => parent.snapshot?._nodes?.includes(node)) ?? states[0];
    if (parent.children.push({ kind, id, state: state?.id }) > MAX_CHILDREN) parent.children.shift();
    this.#changed();
    return parent;
  }

  #add(actor: AnyActorRef): void {
    const machine = machineOf(actor);
    if (!machine || isInLoop(actor)) return;
    const id = String(++this.#count);
    const depth = (this.adopt(actor, 'machine', id)?.depth ?? -1) + 1;
    const watched: Watched = { id, depth, machine, moves: [], arrows: [], visits: new Map(), children: [] };
    this.#byActor.set(actor, watched);
    this.#byId.set(id, watched);
    if (this.#byId.size <= MAX_MACHINES) return;
    const all = [...this.#byId.values()];
    const oldest = all.find(({ snapshot }) => snapshot && snapshot.status !== 'active') ?? (all[0] as Watched);
    this.#byId.delete(oldest.id);
  }
}

function machineOf(actor: AnyActorRef): AnyStateMachine | undefined {
  const { logic } = actor as { logic?: Partial<AnyStateMachine> };
  return logic?.root && (logic as AnyStateMachine);
}

/** A loop's own actors are shown as its run. */
function isInLoop(actor: AnyActorRef | undefined): boolean {
  return actor !== undefined && (machineOf(actor)?.events.includes('run.restored') || isInLoop(actor._parent));
}

function move(watched: Watched, snapshot: AnyMachineSnapshot, cause: string): void {
  const { moves, arrows, visits, snapshot: before } = watched;
  // A machine that fails before its first state has no nodes.
  const active = snapshot._nodes?.map(({ id }) => id) ?? [];
  const last = moves.at(-1);
  const entered = [...active.filter((id) => !last?.active.includes(id)), ...arrows.map(([, to]) => to)];
  watched.snapshot = snapshot;
  watched.arrows = [];
  if (entered.length === 0 && snapshot.context === before?.context && snapshot.status === before?.status) return;
  for (const id of new Set(entered)) visits.set(id, (visits.get(id) ?? 0) + 1);
  if (moves.push({ number: (last?.number ?? 0) + 1, cause, at: Date.now(), active, arrows }) > MAX_MOVES) moves.shift();
}

function listed({ id, depth, machine, snapshot }: Watched): ListedMachine {
  const leaves =
    snapshot?._nodes?.filter(({ type, parent }) => parent && (type === 'atomic' || type === 'final')) ?? [];
  return {
    id,
    name: machine.id,
    depth,
    status: snapshot?.status ?? 'active',
    at: leaves.map(({ key }) => key).join(', '),
  };
}

/** An app's context need not be JSON, so each field is shown, or excused, by itself. */
function contextOf({ context }: AnyMachineSnapshot): Json {
  const shown = (value: unknown): Json => {
    try {
      const json = toShownJson(value);
      return JSON.stringify(json).length > MAX_CONTEXT_CHARS ? '(too large to show)' : json;
    } catch {
      return '(not JSON)';
    }
  };
  return Object.fromEntries(Object.entries(context ?? {}).map(([key, value]) => [key, shown(value)]));
}
