// A flow is stored and moved without an actor, so anything that needs one is refused when the loop is defined.
import type { AnyStateMachine, AnyStateNode } from 'xstate';
import type { FlowEvent } from '../../../machines/flow.js';
import { isJsonObject } from '../../../machines/json.js';
import { DefinitionError } from '../checks.js';
import { frozenCopy } from '../json/copy.js';

type MachineAction = string | { readonly type?: string; readonly delay?: unknown };

export function listStates(node: AnyStateNode): AnyStateNode[] {
  return [node, ...Object.values(node.states).flatMap(listStates)];
}

/** Throws a `DefinitionError` unless the machine only changes its own state and context. */
export function checkPurity(machine: AnyStateMachine, owner: string): void {
  for (const node of listStates(machine.root)) {
    const refuse = (what: string, advice: string): never => {
      const place = node.parent ? `the state "${node.path.join('.')}"` : 'its root';
      throw new DefinitionError(`${owner} ${what} in ${place}, but a flow has to be pure. ${advice}`);
    };
    const sendInstead = 'Do that work in an action\'s handler, and give the flow its result with the op\'s "send".';
    const timeInstead = 'Have your app send an event when the time comes, with runtime.threads.send.';
    if (node.invoke.length > 0) refuse('invokes an actor', sendInstead);
    if (node.after.length > 0) refuse('has a timer', timeInstead);
    const transitions = [...[...node.transitions.values()].flat(), ...(node.always ?? []), node.initial];
    const actions = [...node.entry, ...node.exit, ...transitions.flatMap((transition) => transition.actions)];
    for (const given of actions as MachineAction[]) {
      const name = typeof given === 'string' ? given : given.type;
      const action: unknown = typeof given === 'function' ? given : machine.implementations.actions[name ?? ''];
      const { type, delay } = Object(action) as Exclude<MachineAction, string>;
      if (type === 'xstate.raise' && delay !== undefined) refuse('has a timer', timeInstead);
      if (type !== 'xstate.assign' && type !== 'xstate.raise')
        refuse(`has ${name ? `the action "${name}"` : 'an action'}, which is neither assign nor raise,`, sendInstead);
    }
  }
}

/** Gives a frozen copy of an event that code has sent. `source` names the sender, in errors. */
export function checkFlowEvent(event: unknown, source: string): FlowEvent {
  const type = isJsonObject(event) && event.type;
  if (typeof type !== 'string' || type === '' || type === '*' || type.startsWith('xstate.'))
    throw new TypeError(`${source} must send an event with a "type" of the flow's own, such as { type: 'signedIn' }.`);
  return frozenCopy<FlowEvent>(event, 'event');
}
