// Wraps a loop's flow as a pure function, from a snapshot in JSON and an event to the next snapshot.
import {
  type AnyActorScope,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  createActor,
  initialTransition,
  type StateValue,
} from 'xstate';
import type { FlowEvent, FlowSnapshot } from '../../../machines/flow.js';
import type { Json, JsonObject } from '../../../machines/json.js';
import { DefinitionError } from '../checks.js';
import { frozenCopy } from '../json/copy.js';
import { toFailure } from '../json/failure.js';
import { checkPurity, listStates } from './check-flow.js';
import { type FlowOutline, outlineMachine } from './outline.js';

const ACTION_PREFIX = 'action.';

export function toActionEvent(name: string, params: Json | undefined, vars: JsonObject): FlowEvent {
  return { type: ACTION_PREFIX + name, params: params ?? {}, vars };
}

/**
 * Makes the scope that `machine.transition` needs. XState's own `transition()` makes one at every call, which costs
 * more than the transition itself.
 */
function createIdleScope(machine: AnyStateMachine): AnyActorScope {
  const self = createActor(machine);
  const ignore = (): void => {};
  const { id, sessionId, system } = self;
  return {
    self,
    id,
    sessionId,
    system,
    logger: ignore,
    defer: ignore,
    emit: ignore,
    stopChild: ignore,
    actionExecutor: ignore,
  };
}

function isSameCall(one: FlowEvent, other: FlowEvent): boolean {
  return Object.keys({ ...one, ...other }).every((key) => one[key] === other[key]);
}

export class FlowSpec {
  readonly machine: AnyStateMachine;
  readonly outline: FlowOutline;
  readonly initial: FlowSnapshot;
  /** The names of the actions that run only when the flow can take their event. */
  readonly named: ReadonlySet<string>;
  /** Caches XState's own form of each snapshot in use. The value is null if the machine lacks that state. */
  readonly #resolved = new WeakMap<FlowSnapshot, AnyMachineSnapshot | null>();

  /**
   * Caches the result of a call's event, which is computed before the handler starts and needed again when it returns.
   */
  readonly #lastCall = new WeakMap<FlowSnapshot, { event: FlowEvent; next: FlowSnapshot }>();
  /** Caches the closed actions, which a turn needs both for its prompt and for its request. */
  readonly #lastClosed = new WeakMap<JsonObject, { snapshot: FlowSnapshot; names: readonly string[] }>();
  #scope: AnyActorScope | undefined;

  /**
   * `actions` names all the loop's actions. `listed` leaves out the built-in ones, and is what `action.*` stands for.
   */
  constructor(machine: AnyStateMachine, owner: string, actions: readonly string[], listed: readonly string[]) {
    checkPurity(machine, owner);
    this.machine = machine;
    this.outline = frozenCopy<FlowOutline>(outlineMachine(machine), 'flow');
    const types = listStates(machine.root).flatMap((node) => [...node.transitions.keys()]);
    const names = types
      .filter((type) => type.startsWith(ACTION_PREFIX))
      .map((type) => type.slice(ACTION_PREFIX.length));
    this.named = new Set(names.flatMap((name) => (name === '*' ? listed : name)));
    const stray = [...this.named].find((name) => !actions.includes(name));
    if (stray !== undefined)
      throw new DefinitionError(
        `${owner} names "action.${stray}", but the loop has no such action. It has: ${actions.join(', ')}.`,
      );
    try {
      this.initial = this.#toJson(initialTransition(machine)[0]);
    } catch (thrown) {
      throw new DefinitionError(`${owner} can't start: ${toFailure(thrown).message}`);
    }
  }

  /**
   * Updates a stored snapshot with what the machine has gained since. If its state no longer exists, it is marked as
   * lost.
   */
  restore(stored: FlowSnapshot): FlowSnapshot {
    const resolved = this.#resolve(stored);
    return resolved ? this.#toJson(resolved) : { ...stored, isLost: true };
  }

  /** Whether the flow would take this event. Throws if one of the machine's guards does. */
  can(snapshot: FlowSnapshot, event: FlowEvent): boolean {
    const resolved = this.#resolve(snapshot);
    return resolved?.status === 'active' && resolved.can(event);
  }

  /**
   * Returns the snapshot after an event, which is the same object if nothing changed. Throws if a guard or an `assign`
   * does.
   */
  take(snapshot: FlowSnapshot, event: FlowEvent): FlowSnapshot {
    const resolved = this.#resolve(snapshot);
    if (resolved?.status !== 'active') return snapshot;
    const last = this.#lastCall.get(snapshot);
    if (last && isSameCall(last.event, event)) return last.next;
    this.#scope ??= createIdleScope(this.machine);
    const moved = this.machine.transition(resolved, event, this.#scope);
    const next = moved === resolved ? snapshot : this.#toJson(moved);
    // Every run shares the first snapshot, which mustn't keep one run's vars alive.
    if (event.type.startsWith(ACTION_PREFIX) && snapshot !== this.initial)
      this.#lastCall.set(snapshot, { event, next });
    return next;
  }

  /** The named actions that the flow would refuse now, whatever their params. */
  findClosed(snapshot: FlowSnapshot, vars: JsonObject): readonly string[] {
    const last = this.#lastClosed.get(vars);
    if (last?.snapshot === snapshot) return last.names;
    const names = [...this.named].filter((name) => {
      // Once a guard looks at the params, the answer depends on the call, so the action counts as open.
      let needsParams = false;
      const event = {
        type: ACTION_PREFIX + name,
        vars,
        get params(): JsonObject {
          needsParams = true;
          return {};
        },
      };
      try {
        return !this.can(snapshot, event) && !needsParams;
      } catch {
        return !needsParams;
      }
    });
    this.#lastClosed.set(vars, { snapshot, names });
    return names;
  }

  /** The descriptions of the active states, from the outermost in. */
  describe(snapshot: FlowSnapshot): string[] {
    const active = [...(this.#resolve(snapshot)?._nodes ?? [])].sort((a, b) => a.order - b.order);
    return active.flatMap(({ description }) => description || []);
  }

  #resolve(snapshot: FlowSnapshot): AnyMachineSnapshot | null {
    const known = this.#resolved.get(snapshot);
    if (known !== undefined || snapshot.isLost) return known ?? null;
    const { machine } = this;
    const remembered = Object.entries(snapshot.history ?? {}).flatMap(([id, ids]) => {
      const states = listStates(machine.root).filter((state) => ids.includes(state.id));
      return states.length > 0 ? [[id, states] as const] : [];
    });
    let resolved: AnyMachineSnapshot | null = null;
    try {
      resolved = machine.resolveState({
        value: snapshot.value as StateValue,
        context: { ...this.initial.context, ...snapshot.context },
        historyValue: Object.fromEntries(remembered),
      });
    } catch {
      // XState throws for a state that the machine doesn't have.
    }
    this.#resolved.set(snapshot, resolved);
    return resolved;
  }

  #toJson(resolved: AnyMachineSnapshot): FlowSnapshot {
    if (resolved.status === 'error') throw resolved.error;
    if (Object.keys(resolved.children).length > 0) throw new Error('It spawns an actor, but a flow has to be pure.');
    const history = Object.entries(resolved.historyValue).map(([id, states]) => [id, states.map((state) => state.id)]);
    const { value, context } = resolved;
    const snapshot = frozenCopy<FlowSnapshot>(
      { value, context, ...(history.length > 0 && { history: Object.fromEntries(history) }) },
      'flow',
    );
    this.#resolved.set(snapshot, resolved);
    return snapshot;
  }
}

/** Names the innermost active states, as in `known.confirming` or `payment.open and address.given`. */
export function nameState(value: Json): string {
  const list = (inner: Json): string[] =>
    typeof inner === 'string'
      ? [inner]
      : Object.entries(inner as JsonObject).flatMap(([key, below]) => {
          const names = list(below as Json);
          return names.length > 0 ? names.map((name) => `${key}.${name}`) : [key];
        });
  return list(value).join(' and ');
}
