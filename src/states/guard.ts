// The work of any guard's state.
import { lastTurn } from '../../machines/history.js';
import type { Json } from '../../machines/json.js';
import type { OpEvent } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import { maySendBack } from '../../machines/loop/guards.js';
import { GROUPS, type GuardPlace } from '../../machines/loop/position.js';
import { unlessAborted } from '../define/abort.js';
import type { GuardReport } from '../define/events.js';
import type { GuardTools } from '../define/guard.js';
import { frozenCopy, toShownJson } from '../define/json/copy.js';
import { toError, toFailure } from '../define/json/failure.js';
import type { ContinueExtras } from '../define/op.js';
import { ANSWER_ACTION } from '../define/reserved-names.js';
import { digestWork } from '../model/prompt/digest.js';
import { joinParagraphs, jsonToText } from '../model/prompt/text.js';
import { buildGuardView, findGuard, readGuardState } from './guards/view.js';
import { acceptOp, boundFeedback } from './work/accept-op.js';
import { checkCrashLimit } from './work/crash-limit.js';
import type { StageEnv } from './work/env.js';
import { askJudge } from './work/judge.js';

const VERDICTS = { 'op.Continue': 'continue', 'op.Exit': 'exit', 'op.Fail': 'fail' } as const;

export async function guard(env: StageEnv): Promise<LoopEvent> {
  const { context, io } = env;
  const by = env.post as Required<GuardPlace>;
  const [name, { at }] = [by.guard, GROUPS[by.point]];
  const seen: Seen = {};
  try {
    const op = await unlessAborted(() => check(env, seen), io.signal);
    const verdict = op ? VERDICTS[op.type as keyof typeof VERDICTS] : 'pass';
    if (!seen.hasReported) io.emit({ type: 'guard', name, point: at, verdict, reason: seen.reason });
    return {
      by,
      ...(op ?? { type: 'guard.passed' }),
      ...(seen.state !== undefined && { guards: { [name]: seen.state } }),
    };
  } catch (thrown) {
    const error = toFailure(thrown);
    const skipped = context.run.guards.find((ref) => ref.name === name)?.advisory;
    io.emit({ type: 'guard', name, point: at, verdict: skipped ? 'pass' : 'fail', skipped, error });
    return skipped ? { type: 'guard.passed', by } : { type: 'guard.crashed', error, by };
  }
}

/** What a guard's `check` did besides returning its verdict. */
type Seen = { state?: Json; hasReported?: true; reason?: string };

async function check(env: StageEnv, seen: Seen): Promise<(OpEvent & Pick<LoopEvent, 'by'>) | undefined> {
  const { context, loop, io } = env;
  const { point, guard: name } = env.post as Required<GuardPlace>;
  const spec = findGuard(name, env);
  if (!spec) throw new Error(`Loop "${loop.name}" no longer has the guard "${name}".`);
  const error = context.guardError ?? checkCrashLimit(name, io);
  if (error) throw toError(error);

  const tools: GuardTools<Json | undefined> = {
    setState(state) {
      seen.state = frozenCopy(state, 'state');
    },
    report(event) {
      if (event.type !== name && !event.type.startsWith('guard.'))
        throw new TypeError(`The type of a guard's event starts with "guard.", and "${event.type}" doesn't.`);
      seen.hasReported ||= event.type === name || undefined;
      io.emit(toShownJson(event) as GuardReport);
    },
    digest: (maxTokens, turns) => digestWork(env, maxTokens, turns ? context.history.slice(-turns) : undefined),
    judge: (request) => askJudge(env, request),
  };
  const returned = await spec.check({
    ...buildGuardView(env, point, spec.ref.depth),
    state: readGuardState(spec, env),
    ...tools,
  });
  if (returned === undefined) return undefined;
  const op = await acceptOp(
    spec.ref.depth === undefined ? returned : withoutOwnChanges(returned),
    `The guard "${name}"`,
    env,
    ['op.Continue', 'op.Exit', 'op.Fail'],
  );
  const reason = op.type === 'op.Fail' ? op.error.message : op.feedback;
  if (reason !== undefined) seen.reason = env.screen.mask(jsonToText(reason));
  return {
    ...(op.type === 'op.Continue' && point === 'answer' && maySendBack(context, point)
      ? await quoteAnswer(op, env)
      : op),
    by: { point, guard: name, reason: spec.reason },
  };
}

/**
 * Strips an inherited guard's op of its changes to vars, actions and the flow, which are the ancestor's and not the
 * child's.
 */
function withoutOwnChanges(returned: object): object {
  const {
    vars: _vars,
    only: _only,
    without: _without,
    load: _load,
    send: _send,
    ...verdict
  } = returned as ContinueExtras<object>;
  return verdict;
}

/**
 * Adds the answer to the feedback that sends it back, if a handler or a child wrote it. The model can't fix what it
 * hasn't seen.
 */
async function quoteAnswer(op: OpEvent, env: StageEnv): Promise<OpEvent> {
  const { context } = env;
  const answer = context.outcome?.answer;
  if (!answer || lastTurn(context.history).calls.at(-1)?.action === ANSWER_ACTION) return op;
  const feedback = joinParagraphs(op.feedback !== undefined && jsonToText(op.feedback), `The answer was:\n${answer}`);
  return { ...op, feedback: await boundFeedback(feedback, env) };
}
