import { type Call, lastTurn, type Turn } from '../../machines/history.js';
import type { JsonObject } from '../../machines/json.js';
import { stepIdOf, type VerifiedAction, type Wait } from '../../machines/loop/context.js';
import type { ActionEvent, LoopEvent } from '../../machines/loop/events.js';
import type { ModelReply, ParsedCall, Prompt } from '../../machines/prompt.js';
import type { ActionSpec } from '../define/action.js';
import { givesAnswer } from '../define/built-in-actions.js';
import { frozenCopy, withoutUndefined } from '../define/json/copy.js';
import { toFailure } from '../define/json/failure.js';
import { ASK_ACTION } from '../define/reserved-names.js';
import { listAllowedActions, listOfferedActions } from '../model/prompt/offered.js';
import { clip } from '../model/prompt/text.js';
import { coerceToSchema } from '../model/reply/coerce.js';
import { type Problem, toBadReplyFault } from '../model/reply/problems.js';
import { findRefusal, refuseIfClosed } from './flow/tell-model.js';
import { chooseEditableParams } from './work/edit-params.js';
import { listTurnModels, type StageEnv } from './work/env.js';
import { buildHookContext } from './work/hook-context.js';
import { serializeParams } from './work/params.js';

const MAX_PROBLEM_CHARS = 4_000;

type CheckedCall = { readonly call: Call; readonly action: ActionSpec; readonly params: unknown };

/**
 * Verifies the next call. When a reply is new, all its calls are checked against their schemas. Each call meets its
 * action's `verify` only when it is next, with the vars of that moment.
 */
export async function verify(env: StageEnv): Promise<LoopEvent> {
  const { context } = env;
  const turn = lastTurn(context.history);
  if (turn.iteration !== context.iteration) return verifyReply(env, context.reply as ModelReply);

  const { id, action, args } = turn.calls[context.call] as Call;
  const checked = await checkCall(env, { id, action, fields: args });
  const verdict = 'problem' in checked ? checked : await admit(env, checked);
  return 'problem' in verdict ? rejectCall(verdict.problem) : verdict;
}

export function rejectCall(problem: string): LoopEvent {
  return { type: 'call.rejected', feedback: `Not done: ${clip(problem, MAX_PROBLEM_CHARS)}` };
}

/** Runs the action's own `verify`, and returns its objection, or undefined if it has none. */
export async function findProblem(env: StageEnv, action: ActionSpec, params: unknown): Promise<string | undefined> {
  try {
    const problem: unknown = await action.verify?.({ ...buildHookContext(env), params });
    if (problem instanceof Error) throw problem;
    return typeof problem === 'string' && problem ? env.screen.mask(problem) : undefined;
  } catch (thrown) {
    return env.screen.mask(toFailure(thrown).message) || 'Its check failed.';
  }
}

async function verifyReply(env: StageEnv, reply: ModelReply): Promise<LoopEvent> {
  const { context, io } = env;
  function reject({ problem, code }: Problem): LoopEvent {
    for (const stream of reply.streams) io.emit({ type: 'stream.discard', ...stream });
    const fault = toBadReplyFault({ problem: clip(problem, MAX_PROBLEM_CHARS), code });
    return { type: 'reply.rejected', fault, models: listTurnModels(env).length };
  }

  const calls: CheckedCall[] = [];
  for (const call of reply.calls) {
    const checked = await checkCall(env, call);
    if ('problem' in checked) {
      const refusal = calls.length === 0 && refuseIfClosed(env, call.action);
      return reject(refusal ? { problem: refusal } : checked);
    }
    calls.push(checked);
  }
  const verdict = await admit(env, calls[0] as CheckedCall);
  if ('problem' in verdict) return reject(verdict);

  const turn: Turn = {
    iteration: context.iteration,
    thought: reply.thought,
    calls: calls.map(({ call }, index) => (hasNeighbour(calls, index, env.loop) ? { ...call, parallel: true } : call)),
    notes: reply.notice ? [{ kind: 'feedback', call: calls.length - 1, value: reply.notice }] : [],
    ...(reply.echo !== undefined && { echo: { model: (context.prompt as Prompt).model, data: reply.echo } }),
  };
  return { ...verdict, turn };
}

function hasNeighbour(calls: readonly CheckedCall[], index: number, { flow }: StageEnv['loop']): boolean {
  // The calls that a flow names go one at a time, since each may move it.
  const isParallel = (at: number): boolean =>
    calls[at]?.action.parallel === true && !flow?.named.has(calls[at].action.name);
  return isParallel(index) && (isParallel(index - 1) || isParallel(index + 1));
}

async function checkCall(
  { loop, context }: StageEnv,
  { id, action: name, fields }: ParsedCall,
): Promise<CheckedCall | Problem> {
  const action = listAllowedActions(loop, context).find((candidate) => candidate.name === name);
  if (!action) {
    const advice = `Use one of: ${listOfferedActions(loop, context)
      .map((candidate) => candidate.name)
      .join(', ')}.`;
    return loop.actions.has(name)
      ? { problem: `"${name}" is not available this turn. ${advice}` }
      : { problem: `There is no action "${clip(name, 80)}". ${advice}`, code: 'misfit' };
  }
  try {
    const args = frozenCopy<JsonObject>(
      coerceToSchema(action.arrange?.(fields) ?? fields, action.shape.json),
      'params',
    );
    const checked = await action.shape.check(args);
    if (checked.ok) return { call: { id, action: name, args }, action, params: checked.value };
    return { problem: `The parameters of "${name}" are not valid: ${checked.problem}`, code: 'misfit' };
  } catch (thrown) {
    // This catches values such as 1e999, which reads as a number that JSON can't hold.
    return { problem: `The parameters of "${name}" are not valid: ${toFailure(thrown).message}`, code: 'misfit' };
  }
}

async function admit(env: StageEnv, { call, action, params }: CheckedCall): Promise<ActionEvent | Problem> {
  const { name, approval = false } = action;
  const stored = serializeParams(params);
  // The flow comes first, since what `verify` says of a call that isn't allowed may give something away.
  const problem = findRefusal(env, name, stored.params) ?? (await findProblem(env, action, params));
  if (problem) return { problem };
  const asked =
    typeof approval === 'function' ? await approval(params, { ...buildHookContext(env), params }) : approval;
  const shown = asked && action.editable ? { params: await chooseEditableParams(action, call.args, params) } : stored;
  const wait = asked ? buildApprovalWait(env, name, shown, typeof asked === 'object' ? asked : undefined) : undefined;
  return {
    type: `action.${name}`,
    action: withoutUndefined({
      ...stored,
      approval: wait && action.editable ? { ...wait, editable: true as const } : wait,
      answers: givesAnswer(action) || undefined,
      flow: env.loop.flow?.named.has(name) ? ('named' as const) : undefined,
      asks: name === ASK_ACTION || undefined,
    }),
  };
}

/**
 * Builds the wait for a call's approval. `added` is the object from the action's `approval`, which is shown beside the
 * params and replaces those in `shownByApproval`.
 */
export function buildApprovalWait(
  { context, loop }: StageEnv,
  action: string,
  { params }: VerifiedAction,
  added?: JsonObject,
): Wait {
  const covered = (added && loop.actions.get(action)?.shownByApproval) ?? [];
  const own = Object.entries(params ?? {}).filter(([key]) => !covered.includes(key));
  const shown = { ...frozenCopy<JsonObject>(added ?? {}, 'approval'), ...Object.fromEntries(own) };
  return { waitId: stepIdOf(context), kind: 'approval', action, params: shown };
}
