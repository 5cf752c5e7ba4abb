// What the model is told of the flow: where it stands in each turn, and why a call was refused.
import type { FlowSnapshot } from '../../../machines/flow.js';
import type { Json } from '../../../machines/json.js';
import { givesAnswer } from '../../define/built-in-actions.js';
import { nameState, toActionEvent } from '../../define/flow/flow.js';
import { toFailure } from '../../define/json/failure.js';
import { ASK_ACTION } from '../../define/reserved-names.js';
import { listAllowedActions, listClosedActions } from '../../model/prompt/offered.js';
import type { StageEnv } from '../work/env.js';

/** Gives an empty text if the loop has no flow, or the flow has nothing to say. */
export function describeFlow({ loop, context }: StageEnv): string {
  if (!loop.flow || !context.flow) return '';
  const closed = listClosedActions(loop, context);
  const lines = loop.flow.describe(context.flow);
  return [...lines, ...(closed.length > 0 ? [`Not allowed now: ${closed.join(', ')}.`] : [])].join('\n');
}

/** Asks the flow about a call. If it refuses, this emits that, and gives the reason for the model. */
export function findRefusal(env: StageEnv, name: string, params: Json | undefined): string | undefined {
  const { loop, context, io } = env;
  if (!loop.flow?.named.has(name)) return undefined;
  const snapshot = context.flow ?? loop.flow.initial;
  try {
    if (loop.flow.can(snapshot, toActionEvent(name, params, context.vars))) return undefined;
  } catch (thrown) {
    io.emit({
      type: 'warning',
      message: `A guard of the flow threw on "action.${name}": ${env.screen.mask(toFailure(thrown).message)}`,
    });
  }
  return refuse(env, snapshot, name, params);
}

/** Refuses a call that the flow would refuse with any params, so that the model isn't first asked to fix its params. */
export function refuseIfClosed(env: StageEnv, name: string): string | undefined {
  const { loop, context } = env;
  const isClosed = loop.flow?.named.has(name) && listClosedActions(loop, context).includes(name);
  return isClosed && context.flow ? refuse(env, context.flow, name, undefined) : undefined;
}

function refuse(
  { loop, context, io }: StageEnv,
  snapshot: FlowSnapshot,
  name: string,
  params: Json | undefined,
): string {
  const closed = listClosedActions(loop, context);
  const open = listAllowedActions(loop, context).flatMap((action) => (closed.includes(action.name) ? [] : action.name));
  const reason = [
    `"${name}" is not allowed${closed.includes(name) ? '' : ' with these parameters'} in the state "${nameState(snapshot.value)}".`,
    ...(loop.flow?.describe(snapshot) ?? []),
    open.length > 0 ? `There you may use: ${open.join(', ')}.` : 'No action is allowed there.',
  ].join(' ');
  // The params of an answer or a question may have guards to pass before anyone sees them.
  const action = loop.actions.get(name);
  const holdsWords = name === ASK_ACTION || (action && givesAnswer(action));
  io.emit({ type: 'flow.refused', name, params: holdsWords ? undefined : params, value: snapshot.value, reason });
  return reason;
}
