// The gate checks a call again just before its handler starts. A call goes there if it is stale, which means that it
// has waited for an approval or across a restart. So does a call that the flow names, unless its handler follows
// `verify` at once. In that case, `verify` admits it.
import type { JsonObject } from '../json.js';
import { listRunningCalls } from './batch.js';
import type { BatchCall, LoopContext, VerifiedAction } from './context.js';
import type { EventOf, Update } from './events.js';
import { standsAt } from './position.js';

const markActionStale = (action: VerifiedAction): VerifiedAction => ({ ...action, isStale: true });

function listActionGuardNames({ run }: LoopContext): string[] {
  return run.guards.filter(standsAt('action')).map(({ name }) => name);
}

/** Notes the states that the action guards have before they see this call. */
export function withGuardsBefore(context: LoopContext, action: VerifiedAction): VerifiedAction {
  const names = listActionGuardNames(context);
  if (names.length === 0) return action;
  const states = Object.entries(context.guards).filter(([name]) => names.includes(name));
  return { ...action, guardsBefore: Object.fromEntries(states) };
}

/** Marks as stale the current call, and the calls of its batch that haven't begun. */
export function markStale({ action, batch }: LoopContext, begun: readonly BatchCall[] = []): Update {
  return {
    action: action && markActionStale(action),
    batch: batch.map((entry) =>
      entry.result || begun.includes(entry) ? entry : { ...entry, action: markActionStale(entry.action) },
    ),
  };
}

export function markStaleAfterRestart(context: LoopContext, { phase, isUnbegun }: EventOf<'run.restored'>): Update {
  if (context.batch.length === 0 && !context.action) return {};
  return markStale(context, phase === 'parallel' && !isUnbegun ? listRunningCalls(context) : []);
}

/** Takes the first stale call out of the batch and makes it the current call, so that it can pass the gate. */
export function takeStale({ batch, call }: LoopContext): Update {
  const entry = batch.find(({ action }) => action.isStale) as BatchCall;
  return {
    batch: batch.filter((other) => other !== entry),
    call: entry.call,
    action: { ...entry.action, resumeAt: call },
  };
}

/**
 * Gives the action guards back the states that they had before this call, so that a guard that counts calls counts it
 * once.
 */
function rewindGuards(context: LoopContext): Update {
  const { isStale: _checked, ...action } = context.action as VerifiedAction;
  if (!action.guardsBefore) return { action };
  const names = listActionGuardNames(context);
  const others: JsonObject = Object.fromEntries(
    Object.entries(context.guards).filter(([name]) => !names.includes(name)),
  );
  return { action, guards: { ...others, ...action.guardsBefore } };
}

/** Returns an id for the current call that stays the same from `verify` to its handler, and after a restart. */
export function nameCall({ run, iteration, call }: LoopContext): string {
  return `${run.id}:${iteration}:${call}`;
}

export function passGate(context: LoopContext, { admission }: EventOf<'gate.passed'>): Update {
  const passed = context.action?.isStale ? rewindGuards(context) : { action: context.action };
  const { flow: _earlier, ...action } = passed.action as VerifiedAction;
  return { ...passed, action: admission ? { ...action, flow: admission } : action };
}
