import { checkFlowEvent } from '../../define/flow/check-flow.js';
// Checks what a hook, a handler or a person returned, and makes the chart's event of it.

import type { Json, JsonObject } from '../../../machines/json.js';
import { type RunStart, stepIdOf, type Wait } from '../../../machines/loop/context.js';
import type { Changes, OpEvent } from '../../../machines/loop/events.js';
import { narrow } from '../../../machines/loop/ops.js';
import type { Ending } from '../../../machines/outcome.js';
import { checkOp } from '../../define/check-op.js';
import { frozenCopy, toShownJson, withoutUndefined } from '../../define/json/copy.js';
import { toFailure } from '../../define/json/failure.js';
import { getLoopSpec } from '../../define/loop.js';
import type { ChildRequest, ContinueExtras, ExitExtras, Op, WaitRequest } from '../../define/op.js';
import { maskFields } from '../../define/secrets/taken.js';
import { listKnownActions } from '../../model/prompt/offered.js';
import { jsonToText } from '../../model/prompt/text.js';
import { clipToTokens } from '../../model/prompt/tokens.js';
import { listTakenSecrets } from '../../store/thread/taken-from-run.js';
import { createEmitter } from './emitter.js';
import { computeWindow, findLoopByName, type StageEnv } from './env.js';
import { keepFile } from './keep-files.js';
import { buildRunStart } from './run-start.js';
import { applyRedacts, Screen } from './screen.js';

/** One result may take this share of the context window. */
const FEEDBACK_SHARE = 1 / 8;
const MAX_SHOWN_CHARS = 1_000_000;
const CUT_NOTICE = '[This result was too long, and was cut. The whole is kept as an artifact. Ask for less at a time.]';

/** Checks an op, and converts it to the chart's event. `source` names who returned the op, in errors. */
export async function acceptOp(
  returned: unknown,
  source: string,
  env: StageEnv,
  allowed?: readonly Op['type'][],
): Promise<OpEvent> {
  const op = checkOp(returned, source, allowed);
  const event = toOpEvent(op, source, env);
  const mask = env.screen.knownMask;
  if (op.send && !env.loop.flow)
    env.io.emit({
      type: 'warning',
      message: `${source} sends an event, but "${env.loop.name}" has no flow to take it.`,
    });
  return {
    ...event,
    ...(mask && event.timeline && { timeline: maskFields(event.timeline, mask) }),
    ...(await prepareResults(event.feedback, op.shown, env)),
    ...(op.files?.length && { files: await Promise.all(op.files.map((file) => keepFile(file, env))) }),
  };
}

/**
 * Returns the feedback for the model and, if the thread's message shows something else, that too. It does for an op
 * with `shown`, and for a result that was cut.
 */
export async function prepareResults(
  given: Json | undefined,
  other: unknown,
  env: StageEnv,
): Promise<Pick<Changes, 'feedback' | 'shown'>> {
  const keepsShown = env.context.run.thread !== undefined;
  if (given === undefined) return other === undefined || !keepsShown ? {} : prepareResults('', other, env);
  const feedback = await boundFeedback(given, env);
  const wasCut = typeof feedback === 'string' && feedback.endsWith(CUT_NOTICE);
  if (!keepsShown || (other === undefined && !wasCut)) return { feedback };
  const shown = maskFields(other === undefined ? given : toShownJson(other), env.screen.mask, true);
  return jsonToText(shown).length > MAX_SHOWN_CHARS ? { feedback } : { feedback, shown };
}

type OpEnv = Pick<StageEnv, 'context' | 'loop' | 'lineage'> & {
  readonly resources: Pick<StageEnv['resources'], 'guards' | 'thread' | 'conversation'>;
};

/** Converts an op to the chart's event, with no side effect. Throws if this run couldn't take the op. */
export function toOpEvent(op: Op, source: string, env: OpEnv): OpEvent {
  const changes = extractChanges(op, source, env);
  switch (op.type) {
    case 'op.Continue':
      return { type: op.type, ...changes };
    case 'op.Exit':
      return { type: op.type, ...changes, ...extractEnding(op) };
    case 'op.Fail':
      return { type: op.type, ...changes, ...extractEnding(op), error: toFailure(op.error) };
    case 'op.Spawn':
      return {
        type: op.type,
        ...changes,
        children: op.children.map((child, index) => buildChildStart(child, index, env)),
      };
    case 'op.Wait':
      return { type: op.type, ...changes, wait: buildWait(op, env) };
  }
}

function extractChanges(op: ContinueExtras<object>, source: string, env: OpEnv): Changes {
  const { vars, timeline, feedback, only, without, reflect, verify, send } = op;
  const unset = Object.entries(vars ?? {}).flatMap(([key, value]) => (value === undefined ? key : []));
  const entries = [timeline ?? []].flat().flatMap((entry) => Object.entries(entry));
  return withoutUndefined({
    vars: vars && frozenCopy<JsonObject>(vars, 'vars'),
    unset: unset.length > 0 ? unset : undefined,
    timeline: timeline && entries.map(([name, data]) => ({ name, data: frozenCopy(toShownJson(data), name) })),
    only: only && [...only],
    without: without && [...without],
    load: listLoads(op, source, env),
    reflect,
    verify,
    send: send && env.loop.flow && [send].flat().map((event) => checkFlowEvent(event, source)),
    feedback: feedback === undefined ? undefined : toShownJson(feedback),
  });
}

/** Checks the action names in an op, and returns the on-demand actions that it loads with `load` or `only`. */
function listLoads(
  { only, without, load }: ContinueExtras<object>,
  source: string,
  { loop, context }: OpEnv,
): string[] | undefined {
  if (!only && !without && !load) return undefined;
  const stray = [...(only ?? []), ...(without ?? []), ...(load ?? [])].find((name) => !loop.actions.has(name));
  if (stray !== undefined) throw new Error(`${source} names the action "${stray}", which "${loop.name}" doesn't have.`);
  const next = narrow(context.nextTurn, { only, without });
  const offered = next.only ?? [...listKnownActions(loop, context).map((action) => action.name), ...(load ?? [])];
  if (offered.every((name) => next.without?.includes(name)))
    throw new Error(`${source} leaves no action for the next turn.`);
  return [...new Set([...(load ?? []), ...(only ?? [])])].filter((name) => loop.actions.get(name)?.onDemand);
}

/**
 * Masks the known secrets in a result, and cuts it if it is too large for the prompt. The whole is then kept as an
 * artifact.
 */
export async function boundFeedback<Value extends Json>(given: Value, env: StageEnv): Promise<Value | string> {
  const mask = env.screen.knownMask;
  const feedback = mask ? maskFields(given, mask, true) : given;
  const whole = jsonToText(feedback);
  const cut = clipToTokens(whole, computeWindow(env) * FEEDBACK_SHARE);
  if (cut === whole) return feedback;
  const { iteration, step } = env.context;
  await createEmitter(env)
    .artifact({ name: `result-${iteration}-${step}.txt`, content: whole, contentType: 'text/plain' })
    // A failure to save is ignored, since the emitter has warned of it and the event holds the content.
    .catch(() => {});
  return `${cut}\n${CUT_NOTICE}`;
}

function extractEnding({
  answer,
  output,
  note,
  diagnostic,
}: ExitExtras<object, unknown> & { diagnostic?: boolean }): Ending {
  return withoutUndefined({
    answer,
    note,
    diagnostic: diagnostic || undefined,
    output: output === undefined ? undefined : frozenCopy(output, 'output'),
  });
}

function buildChildStart(
  { loop, input, vars, options, handoff }: ChildRequest,
  index: number,
  { context, lineage, resources }: OpEnv,
): RunStart {
  const child = findLoopByName(typeof loop === 'string' ? loop : loop.name, lineage);
  // A stored run finds its children again by name, so the name has to lead to this very definition.
  if (typeof loop !== 'string' && getLoopSpec(loop) !== child && !lineage.includes(child)) {
    throw new Error(
      `op.Spawn was given another definition of "${loop.name}" than the one in "children". List that one, under a name of its own.`,
    );
  }
  const { run, spawned } = context;
  const { thread, memoryScope } = run;
  const screen = new Screen(context, lineage, resources);
  const redact = (text: string): string => screen.mask(applyRedacts([...lineage, child], text));
  const secrets = listTakenSecrets(context);
  const start = buildRunStart(
    { ...child, redact },
    {
      id: `${run.id}.${spawned + index + 1}`,
      input,
      vars,
      options,
      parent: run,
      handoff: handoff || undefined,
      ancestors: lineage,
      sharedGuards: resources.guards,
      thread,
      memoryScope,
    },
  );
  return secrets.length > 0 ? { ...start, secrets } : start;
}

function buildWait({ question, job, timeoutMs }: WaitRequest, { context }: OpEnv): Wait {
  const common = { waitId: stepIdOf(context), ...(timeoutMs !== undefined && { deadline: Date.now() + timeoutMs }) };
  if (job === undefined) return { ...common, kind: 'question', question: question ?? '' };
  return { ...common, kind: 'job', job: frozenCopy(job, 'job'), ...(question !== undefined && { question }) };
}
