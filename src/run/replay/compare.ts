// Finds the first difference between two checkpoints, and names it in words that a user knows.

import { lastTurn, listFeedback } from '../../../machines/history.js';
import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import { callsSideBySide } from '../../../machines/loop/batch.js';
import type { CallResult, LoopContext, Settings } from '../../../machines/loop/context.js';
import type { LoopSpec } from '../../define/loop.js';
import { differOnlyInMasks } from '../../define/secrets/hidden.js';
import { withBudget } from '../../define/settings.js';
import { jsonToText } from '../../model/prompt/text.js';
import { fieldOf } from '../../store/delta.js';
import type { Checkpoint } from '../../store/steps.js';
import { wasFormat1, wasUpgraded } from '../../store/upgrade.js';
import { withoutReworded } from './reworded.js';

export type Mismatch = {
  /** Names the thing that differs, such as `the vars, at facts[0]`. */
  readonly what: string;
  /** Its value in the stored run. */
  readonly recorded: Json | undefined;
  /** Its value with today's code. */
  readonly now: Json | undefined;
};

export const GUARD_STATE = "the guards' state";

/** Compares how a run started with how it would start today, and returns the first difference. */
export function compareStarts(loop: LoopSpec, { phase, context: { run, vars } }: Checkpoint): Mismatch | undefined {
  // A child's depth comes from its parent, and a fork starts with the vars of its turn.
  const settings = run.parentId
    ? { ...loop.settings, maxDepth: run.settings.maxDepth }
    : withBudget(loop.settings, run.givenBudget);
  const given = Object.fromEntries((run.givenVars ?? []).map((key) => [key, vars[key]]));
  const defaults = phase === 'start' && !run.refusal ? { ...loop.vars, ...given } : vars;
  const added = loop.guards.find(({ name }) => !run.guards.some((guard) => guard.name === name));
  if (added) return { what: `the guard "${added.name}"`, recorded: 'absent', now: 'present' };
  const flat = ({ guardOptions, outageMs: _notInFormat1, ...rest }: Settings): Json => ({ ...rest, ...guardOptions });
  return (
    findFirstMismatch(flat(run.settings), flat(settings), 'the settings') ??
    findFirstMismatch(vars, defaults, 'the default vars')
  );
}

export function compareCheckpoints(recorded: Checkpoint, now: Checkpoint): Mismatch | undefined {
  if (recorded.cause !== now.cause)
    return { what: 'the outcome', recorded: describeOutcome(recorded), now: describeOutcome(now) };
  const compared = ({ context }: Checkpoint): JsonObject => {
    if (!wasUpgraded(recorded.context)) return { ...pickComparedParts(context), [GUARD_STATE]: context.guards };
    // Format 1 kept all the built-in guards' states in another way, and format 2 that of `spin`.
    const guards = wasFormat1(recorded.context) ? undefined : { ...context.guards, spin: undefined };
    return { ...withoutReworded(pickComparedParts(context)), [GUARD_STATE]: guards };
  };
  const [then, parts] = [compared(recorded), compared(now)];
  const mismatch = Object.keys({ ...then, ...parts })
    .map((name) => findFirstMismatch(then[name], parts[name], name))
    .find(Boolean);
  if (mismatch || recorded.phase === now.phase) return mismatch;
  return { what: 'the next state', recorded: recorded.phase, now: now.phase };
}

function describeOutcome({ cause, context }: Checkpoint): string {
  const { attempts, outcome, history } = context;
  const reasons: Record<string, Json | undefined> = {
    'llm.failed': attempts.faults.at(-1)?.message,
    'reply.rejected': attempts.faults.at(-1)?.message,
    'call.rejected': listFeedback(lastTurn(history)).at(-1),
    'handler.failed': listFeedback(lastTurn(history)).at(-1),
  };
  const reason = reasons[cause] ?? outcome?.error?.message;
  return reason === undefined ? cause : `${cause}: ${jsonToText(reason)}`;
}

/**
 * Picks the parts of a context that today's code decides, with causes before their effects. Clocks, nonces and stream
 * ids are left out.
 */
function pickComparedParts(context: LoopContext): JsonObject {
  const { opening, prompt, reply, wait, history } = context;
  return {
    'the options': context.options,
    'the instruction': opening?.instruction,
    'the examples': opening?.examples,
    'the query': opening && (opening.query ?? context.run.input),
    'the flow': context.flow,
    'the prompt': prompt && {
      messages: prompt.messages.map((message) => ({ ...message, aside: undefined })),
      tools: prompt.tools,
      schema: prompt.schema,
    },
    'the parsed reply': reply && { calls: reply.calls, thought: reply.thought },
    'the reason for rejecting the reply': context.attempts.faults.at(-1)?.message,
    'the action': context.action && { params: context.action.instances ? undefined : context.action.params },
    'the results of the calls': callsSideBySide(context).map(({ result }) => (result ? pickResultParts(result) : null)),
    'the vars': context.vars,
    'the result': context.outcome,
    'the timeline': context.timeline,
    'the feedback': listFeedback(lastTurn(history)),
    'the wait': wait && { ...wait, deadline: wait.deadline !== undefined },
    'the children': context.children.map((child) =>
      'start' in child
        ? {
            loop: child.start.run.loop,
            input: child.start.run.input,
            vars: child.start.vars,
            options: child.start.options,
          }
        : null,
    ),
    'the directions for this turn': context.thisTurn,
    'the directions for the next turn': context.nextTurn,
    'the loaded actions': context.loaded,
    'the history': history,
  };
}

/** Leaves the children and the wait out of a call's result, since those are compared when the result is applied. */
function pickResultParts(result: CallResult): Json {
  return { ...result, children: undefined, wait: undefined, shown: undefined };
}

function findFirstMismatch(
  recorded: Json | undefined,
  now: Json | undefined,
  name: string,
  path = '',
): Mismatch | undefined {
  if (recorded === now) return undefined;
  if (typeof recorded === 'string' && typeof now === 'string' && differOnlyInMasks(recorded, now)) return undefined;
  const areLists = Array.isArray(recorded) && Array.isArray(now);
  if (!areLists && !(isJsonObject(recorded) && isJsonObject(now)))
    return { what: path ? `${name}, at ${path}` : name, recorded, now };
  const [a, b] = [recorded as JsonObject, now as JsonObject];
  for (const key of new Set([...Object.keys(a), ...Object.keys(b)])) {
    // Comparing a file's hash is enough, and only a run with no store has the bytes.
    if (key === 'base64' && 'sha256' in a) continue;
    // `shown` depends on where a result was cut, and a replay doesn't cut it again.
    if (key === 'shown' && 'kind' in a && 'call' in a) continue;
    const inner = areLists ? `${path}[${key}]` : path ? `${path}.${key}` : key;
    const mismatch = findFirstMismatch(fieldOf(a, key), fieldOf(b, key), name, inner);
    if (mismatch) return mismatch;
  }
  return undefined;
}
