import { resultOf } from '../../machines/loop/context.js';
import type { LoopEvent, OpEvent } from '../../machines/loop/events.js';
import { type Ending, failed, type Outcome, type Reason, withEnding } from '../../machines/outcome.js';
import * as templates from '../../prompts/engine.generated.js';
import { deadline, unlessAborted } from '../define/abort.js';
import { withoutUndefined } from '../define/json/copy.js';
import { failureOf } from '../define/json/failure.js';
import { render } from '../define/template/template.js';
import { stepsDigest, timelineDigest, workDigest } from '../model/prompt/digest.js';
import { clip } from '../model/prompt/text.js';
import { endedChildren } from './join.js';
import { acceptOp } from './work/accept-op.js';
import type { StageEnv } from './work/env.js';
import { HookChain } from './work/hook-chain.js';
import { hookContext } from './work/hook-context.js';
import { askJudge, fields } from './work/judge.js';

/** Long enough for a slow model to write a report. */
const DEADLINE_MS = 600_000;
const DEADLINE_AFTER_CANCEL_MS = 10_000;
const MAX_REMEMBERED_CHARS = 2_000;
const DIGEST_TOKENS = 600;

/** The endings that only mean "not finished", which an answer from `finalize` can forgive. */
const LIMITS: readonly Reason[] = ['max_iterations', 'budget', 'spin'];

const runSummary = fields<{ summary: string }>({ summary: 'string' });

/** Nothing that is thrown here stops the rest, or changes the status or the answer. */
export async function finalize(env: StageEnv): Promise<LoopEvent> {
  const stopped = env.context.outcome as Outcome;
  const { signal, clear } = finalDeadline(env.io.signal, stopped.status === 'cancelled');
  const chain = new HookChain(env.context);
  const deferred: ((outcome: Outcome<unknown>) => unknown)[] = [];
  let outcome = stopped;

  const now = (): StageEnv => ({ ...env, context: chain.context, io: { ...env.io, signal } });
  async function attempt(work: () => unknown): Promise<void> {
    try {
      await unlessAborted(work, signal);
    } catch (thrown) {
      const error = failureOf(thrown);
      env.io.emit({ type: 'warning', message: `finalize: ${error.message}` });
      // The cause of a failure matters more than what went wrong afterwards, so both are told.
      const earlier = outcome.error;
      outcome = {
        ...outcome,
        error: earlier ? { ...earlier, message: `${earlier.message} Then, in finalize: ${error.message}` } : error,
      };
    }
  }

  for (const hook of env.loop.finalize) {
    await attempt(async () => {
      const returned = await hook({
        ...hookContext(now()),
        outcome,
        children: endedChildren(env.context),
        defer: (callback) => void deferred.push(callback),
      });
      if (returned === undefined || signal.aborted) return;
      const op = await acceptOp(returned, '"finalize"', now(), ['op.Continue', 'op.Exit', 'op.Fail']);
      chain.add(op);
      if (op.type === 'op.Exit' || op.type === 'op.Fail') outcome = concluded(outcome, op, stopped);
    });
  }
  if (outcome.answer === undefined && LIMITS.includes(outcome.reason)) {
    outcome = withEnding(outcome, await incompleteAnswer(now(), stopped));
  }
  if (env.resources.memory) await attempt(() => remember(now(), outcome));
  for (const callback of deferred) await attempt(() => callback(outcome));
  const { thread } = env.resources;
  const { run } = env.context;
  if (thread)
    await attempt(() =>
      thread.record(
        { ...chain.context, run: { ...run, input: env.loop.redact(run.input) } },
        resultOf(chain.context, outcome),
      ),
    );
  // While the deadline still holds.
  await Promise.all(env.emitting);
  clear();
  return { type: 'finalize.done', ...chain.changes, outcome };
}

/** A fresh signal, so that work can be saved after a cancel. A cancel shortens the time that is left. */
function finalDeadline(cancel: AbortSignal, cancelled: boolean): { signal: AbortSignal; clear(): void } {
  const controller = new AbortController();
  const clears: (() => void)[] = [];
  const endAfter = (ms: number): void => {
    const { signal, clear } = deadline(ms, 'finalize');
    signal.addEventListener('abort', () => controller.abort(signal.reason));
    clears.push(clear);
  };
  const hurry = (): void => endAfter(DEADLINE_AFTER_CANCEL_MS);
  endAfter(cancelled || cancel.aborted ? DEADLINE_AFTER_CANCEL_MS : DEADLINE_MS);
  cancel.addEventListener('abort', hurry);
  clears.push(() => cancel.removeEventListener('abort', hurry));
  return {
    signal: controller.signal,
    clear() {
      for (const clear of clears) clear();
    },
  };
}

function concluded(outcome: Outcome, op: Extract<OpEvent, { type: 'op.Exit' | 'op.Fail' }>, stopped: Outcome): Outcome {
  const answered = withEnding(outcome, op);
  if (op.type === 'op.Fail') return outcome.status === 'completed' ? failed(answered, 'fail', op.error) : answered;
  if (!LIMITS.includes(outcome.reason)) return answered;
  return withoutUndefined({
    ...answered,
    status: 'completed',
    error: outcome.error === stopped.error ? undefined : outcome.error,
  });
}

async function incompleteAnswer(env: StageEnv, { reason, error }: Outcome): Promise<Ending> {
  const { context } = env;
  const summary = reason === 'budget' ? '' : await summarize(env);
  const answer = render(templates.incomplete, {
    why: error?.message ?? '',
    summary,
    timeline: timelineDigest(context.timeline, DIGEST_TOKENS),
    steps: stepsDigest(context.history, DIGEST_TOKENS),
  });
  return summary ? { answer } : { answer, diagnostic: true };
}

async function summarize(env: StageEnv): Promise<string> {
  const prompt = render(templates.summarizeRun, {});
  const { value } = await askJudge(env, {
    name: 'summarize_run',
    tier: 'quality',
    prompt,
    data: (maxTokens) => workDigest(env, maxTokens),
    output: runSummary,
  });
  return value?.summary.trim() ?? '';
}

async function remember(
  { resources, loop, context: { run }, io }: StageEnv,
  { status, answer }: Outcome,
): Promise<void> {
  if (run.parentId || !run.memoryScope || status !== 'completed') return;
  const text = `User: ${clip(loop.redact(run.input), MAX_REMEMBERED_CHARS)}${answer ? `\nAnswer: ${clip(answer, MAX_REMEMBERED_CHARS)}` : ''}`;
  await resources.memory?.remember({ scope: run.memoryScope, id: run.id, text, signal: io.signal });
}
