// How the types of a flow's machine reach ops, hooks and runs, and how those of actions reach the machine.
import type { FlowEvent, FlowState } from '../../../machines/flow.js';
import type { Json, JsonObject } from '../../../machines/json.js';

/** The type that a value has once it has been stored as JSON. */
export type AsJson<Value> = unknown extends Value
  ? Json
  : Value extends Json | undefined
    ? Value
    : Value extends Date | bigint
      ? string
      : Value extends ReadonlySet<infer Item>
        ? AsJson<Item>[]
        : Value extends ReadonlyMap<unknown, infer Item>
          ? Record<string, AsJson<Item>>
          : { [Key in keyof Value]: AsJson<Value[Key]> };

/** A machine from XState's `createMachine`. */
export interface FlowMachine {
  readonly id: string;
  readonly root: object;
  resolveState(config: never): { readonly value: unknown; readonly context: unknown };
  transition(snapshot: never, event: never, scope: never): unknown;
}

/** The types that a loop takes from its flow. With the default arguments, it fits a loop with any flow or with none. */
export type FlowTypes<Sent = FlowEvent, State = FlowState | undefined> = {
  /** The events that an op or the app may send. */
  sent: Sent;
  /** The type of `ctx.flow`. */
  state: State;
  /** The params that the machine expects of each action, by its name. */
  calls: object;
};

/** Picks the events that your own code may send, and leaves out those that only the engine sends. */
type OwnEvents<Event> = Event extends { readonly type: infer Type }
  ? string extends Type
    ? FlowEvent
    : Type extends `action.${string}` | `xstate.${string}` | 'user.message'
      ? never
      : AsJson<Event>
  : never;

/** XState leaves the values of an undeclared context unchecked. Here they are JSON. */
type StoredContext<Context> = string extends keyof Context
  ? unknown extends Context[keyof Context]
    ? JsonObject
    : AsJson<Context>
  : AsJson<Context>;

type ExpectedCalls<Event> = Overlapping & {
  readonly [Call in Event as Call extends { readonly type: `action.${infer Name}` } ? Name : never]?: Call extends {
    readonly params: infer Params;
  }
    ? Params
    : unknown;
};

/** Reads a flow's types from its machine, or from the `{ events, context, value }` that `setupLoop` was given. */
export type FlowTypesOf<Machine> = undefined extends Machine
  ? FlowTypes
  : Machine extends {
        resolveState(config: never): { value: infer Value; context: infer Context };
        transition(snapshot: never, event: infer Event, scope: never): unknown;
      }
    ? {
        sent: OwnEvents<Event>;
        state: { readonly value: AsJson<Value>; readonly context: StoredContext<Context> };
        calls: ExpectedCalls<Event>;
      }
    : {
        sent: Machine extends { events: infer Event } ? OwnEvents<Event> : FlowEvent;
        state: {
          readonly value: Machine extends { value: infer Value } ? AsJson<Value> : Json;
          readonly context: Machine extends { context: infer Context } ? StoredContext<Context> : JsonObject;
        };
        calls: object;
      };

/**
 * A key for types to share, because the compiler refuses to assign one all-optional type to another unless they have a
 * key in common.
 */
type Overlapping = { readonly '~'?: never };

/**
 * An action's params, under its name. The key is optional, so that one action can still be assigned to a variable or a
 * list that holds another.
 */
export type Named<Name extends string, Params> = string extends Name
  ? object
  : Overlapping & { readonly [Key in Name]?: Params };

type NameIn<Calls> = Exclude<keyof Calls, keyof Overlapping>;

/** The params that `Named` was given. */
export type ParamsOf<Calls> = [NameIn<Calls>] extends [never] ? JsonObject : Exclude<Calls[NameIn<Calls>], undefined>;

type VarsOf<Action> = Action extends (this: never, needs: infer Needs extends { vars: unknown }) => void
  ? [keyof Needs['vars']] extends [never]
    ? JsonObject
    : Needs['vars']
  : never;

type CallEvent<Action> = Action extends { readonly '~calls'?: infer Calls }
  ? [NameIn<Calls>] extends [never]
    ? never
    : { type: `action.${NameIn<Calls> & string}`; params: ParamsOf<Calls>; vars: VarsOf<Action> }
  : never;

/**
 * The type of the events that the engine sends to a flow: one for each of these actions, and `user.message`. A flow
 * gets params as JSON, so a `Date` is a string.
 *
 * @example
 * ```ts
 * import { defineTool, type FlowEvents } from 'loopchart';
 * import { setup } from 'xstate';
 *
 * const refund = defineTool({ name: 'refund', description: 'Pay a refund.', execute: () => 'Paid.' });
 * const desk = setup({ types: { events: {} as FlowEvents<typeof refund> | { type: 'signedIn' } } }).createMachine({
 *   initial: 'anonymous',
 *   states: { anonymous: { on: { signedIn: 'known' } }, known: { on: { 'action.refund': 'refunded' } }, refunded: {} },
 * });
 * ```
 */
export type FlowEvents<Actions = never> = CallEvent<Actions> | { type: 'user.message'; text: string };
