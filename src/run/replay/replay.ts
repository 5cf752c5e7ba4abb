import { lastTurn } from '../../../machines/history.js';
import { toTask } from '../../../machines/loop/checkpoint.js';
import type { LoopContext } from '../../../machines/loop/context.js';
import { checkConfig, either, is, type Rules } from '../../define/checks.js';
import type { AnyLoop, Attachment } from '../../define/context.js';
import { type AnyGuard, getGuardSpecs } from '../../define/guard.js';
import { toFailure } from '../../define/json/failure.js';
import { getLoopSpec, type LoopSpec } from '../../define/loop.js';
import { hasMasks, restoreSecrets } from '../../define/secrets/hidden.js';
import { findGuardSpec, getBuiltInGuards } from '../../states/guards/lineup.js';
import { resolveLineage } from '../../states/work/env.js';
import { skipsFinalize } from '../../states/work/recorded.js';
import { learnRunSecrets } from '../../store/mask-run.js';
import type { Checkpoint } from '../../store/steps.js';
import { readStanding } from '../../store/steps.js';
import type { StoredRun } from '../../store/store.js';
import { buildThreadView } from '../../store/thread/view.js';
import { reattach, reattachOrDefer } from '../resume/attachments.js';
import { checkSameLoop } from '../resume/compatible.js';
import { RUN_LIMIT_ERROR } from '../session/state-work.js';
import { compareStarts, GUARD_STATE, type Mismatch } from './compare.js';
import { type Move, readMoves } from './moves.js';
import { findEndedCall, type ReplayResources, redo } from './redo.js';
import { buildReport, type NotRerun, type ReplayReport } from './report.js';

/** The options of `replay`. */
export interface ReplayOptions<Deps = unknown> {
  /** The `ctx.deps` for verifiers, approval rules, guards and whatever `rerun` names. */
  readonly deps?: Deps;
  /** The run's attachments. By default, they are opened again from their stored paths. */
  readonly attachments?: readonly Attachment[];
  /** The guards of the runtime that made the run. Without them, their recorded verdicts are used. */
  readonly guards?: readonly AnyGuard[];
  /**
   * Names the actions and hooks to run again, with all their side effects, so that their ops are compared too. `true`
   * names them all. Their forge calls get the recorded replies, and a changed prompt or `data` counts as a difference.
   * Defaults to false.
   */
  readonly rerun?: boolean | readonly string[];
  /**
   * The values of `[hidden-1]`, `[hidden-2]` and so on, in that order. They are needed to re-run steps of a masked
   * export.
   */
  readonly secrets?: readonly string[];
}

const rules: Rules<ReplayOptions> = {
  deps: is.anything,
  attachments: is.list,
  guards: is.list,
  rerun: either(is.flag, is.list),
  secrets: is.list,
};

const HOOKS = ['init', 'join', 'postIteration', 'finalize'];
/**
 * The stages that a replay does again. The others run none of a loop's code, or depend on a person or on the engine's
 * own judges.
 */
const STAGES_REDONE = ['start', 'prompt', 'llm', 'verify', 'handle', 'parallel', 'guard', ...HOOKS];
/**
 * Steps with these causes are taken as recorded, since they came from outside or from the size of the model's window.
 */
const CAUSES_TAKEN = ['run.restored', 'xstate.init', 'cancel', 'budget.expired', 'prompt.overflowed', 'prompt.failed'];

/**
 * Takes a stored run through today's code, with no model, and reports the first step that differs.
 *
 * Settings, default vars, options and prompts are compared. The recorded replies go through today's parser, schemas,
 * verifiers and approval rules. Handlers and hooks don't run unless `rerun` names them: their recorded ops are used,
 * and the report lists them under `notRerun`. People's answers, cancels, outages and summaries are taken as recorded
 * too.
 *
 * A template that shows the clock differs every time, so put the time in vars in `init`.
 *
 * @example
 * ```ts
 * import { type AnyLoop, replay, type Store } from 'loopchart';
 *
 * declare const store: Store;
 * declare const support: AnyLoop;
 * const stored = await store.read('order-17');
 * if (stored) console.log((await replay(support, stored)).text);
 * ```
 */
export async function replay<Deps>(
  loop: AnyLoop<unknown, Deps, unknown>,
  stored: StoredRun,
  options: ReplayOptions<NoInfer<Deps>> = {},
): Promise<ReplayReport> {
  checkConfig('replay', options, rules);
  if (!Array.isArray(stored?.steps) || stored.steps.length === 0)
    throw new TypeError('replay needs a stored run, as store.read(id) or parseRun(text) gives.');
  const { deps, rerun = false } = options;
  const { masked } = stored.summary;
  const root = getLoopSpec(loop);
  const { context } = readStanding(stored.steps)[0] as Checkpoint;
  checkSameLoop(root, context);
  if (typeof rerun !== 'boolean') checkNames(root, rerun);
  const attachments = await findAttachments(context, options.attachments);
  const earlier = stored.earlier ?? context.background.earlier;
  const conversation = earlier && { view: buildThreadView(earlier, context.run.id) };
  const resources: ReplayResources = {
    recorded: context.run.recorded,
    skipsFinalize: context.run.skipsFinalize,
    root,
    guards: getGuardSpecs(options.guards, 'replay'),
    deps,
    attachments,
    conversation,
    wasOffline: wasOffline(root, stored),
  };

  const notRerun = new Map<string, NotRerun>();
  let steps = 0;
  async function check(move: Move): Promise<Mismatch | undefined> {
    const { from, to } = move;
    if (!from) return checkStart(root, to);
    if (!isRedone(from, to)) return undefined;
    const spec = resolveLineage(root, from.context).at(-1) as LoopSpec;
    const { settings } = from.context.run;
    const isMissing = (guard?: string): boolean =>
      guard !== undefined && !findGuardSpec(guard, [spec], resources.guards, settings);
    const guard = from.point && from.phase;
    if (getBuiltInGuards(settings).some(({ name }) => name === guard)) return undefined;
    const isSkipped = from.phase === 'finalize' && skipsFinalize(spec, resources);
    const name = isMissing(guard) ? guard : isSkipped ? undefined : nameEffect(spec, from, to);
    if (name !== undefined && (isMissing(guard) || (rerun !== true && !(rerun || []).includes(name)))) {
      const key = `${spec.name} ${name}`;
      notRerun.set(key, { loop: spec.name, name, times: (notRerun.get(key)?.times ?? 0) + 1 });
      return undefined;
    }
    // A schema or a verifier would judge the mask, not the value that the model gave.
    if (masked && from.phase === 'verify' && hasMasks(lastTurn(to.context.history).calls)) return undefined;
    const whole = masked && name !== undefined ? restoreSecrets(move, options.secrets) : move;
    const mismatch = await redo(whole.from as Checkpoint, whole, resources, isMissing);
    // A guard may keep a fingerprint or a count of what is now masked.
    if (mismatch && !(masked && mismatch.what.startsWith(GUARD_STATE))) return mismatch;
    steps++;
    return undefined;
  }

  for (const move of readMoves(stored.steps)) {
    const mismatch = await check(move);
    if (!mismatch) continue;
    const { phase, context: at } = move.from ?? move.to;
    const shown = learnRunSecrets(stored)
      .learn({ data: { secrets: options.secrets } })
      .learn(mismatch)
      .mask(mismatch);
    const place = { runId: at.run.id, loop: at.run.loop, turn: at.iteration, stage: phase };
    return buildReport(context.run.id, steps, [...notRerun.values()], { ...place, ...shown });
  }
  return buildReport(context.run.id, steps, [...notRerun.values()]);
}

function checkStart(root: LoopSpec, first: Checkpoint): Mismatch | undefined {
  let loop: LoopSpec;
  try {
    loop = resolveLineage(root, first.context).at(-1) as LoopSpec;
  } catch (thrown) {
    return { what: 'the child loop', recorded: first.context.run.loop, now: toFailure(thrown).message };
  }
  return compareStarts(loop, first);
}

function isRedone(from: Checkpoint, to: Checkpoint): boolean {
  // A request that failed left no whole reply to read again.
  if (from.phase === 'llm' && !to.context.reply?.raw.finish) return false;
  // What the gate finds depends on when it is asked.
  if (from.point === 'gate') return false;
  // Another run or the app moved the flow while this stage worked.
  if (to.context.flowLead?.isDisturbed && to.context.flowLead.step === from.context.step) return false;
  // Only a session knows how large the tree has grown, so a replay can't find a `maxRuns` failure again.
  if (to.context.outcome?.error?.name === RUN_LIMIT_ERROR && !from.context.outcome) return false;
  return STAGES_REDONE.includes(toTask(from).stage) && !CAUSES_TAKEN.includes(to.cause);
}

/**
 * Returns the name of the action or the hook that this stage would run. Returns undefined if the stage runs only the
 * engine's own code, which has no side effect.
 */
function nameEffect({ actions, config, ...loop }: LoopSpec, from: Checkpoint, to: Checkpoint): string | undefined {
  const { phase, context } = from;
  const { call } = findEndedCall(from, to) ?? context;
  const action = actions.get(lastTurn(context.history).calls[call]?.action ?? '');
  switch (phase) {
    case 'handle':
    case 'parallel':
      return !action?.child && config.actions?.some(({ name }) => name === action?.name) ? action?.name : undefined;
    case 'join':
      return action?.join ? action.name : config.join && phase;
    case 'init':
      return config.init && phase;
    case 'postIteration':
    case 'finalize':
      return loop[phase as 'finalize' | 'postIteration'].length > 0 ? phase : undefined;
    default:
      return undefined;
  }
}

function listLoopTree(root: LoopSpec): LoopSpec[] {
  const loops = new Set([root]);
  for (const loop of loops) for (const child of loop.children.values()) loops.add(child);
  return [...loops];
}

function checkNames(root: LoopSpec, rerun: readonly string[]): void {
  const known = new Set([...listLoopTree(root).flatMap((loop) => [...loop.actions.keys()]), ...HOOKS]);
  const stray = rerun.find((name) => !known.has(name));
  if (stray !== undefined)
    throw new TypeError(`"rerun" names "${stray}", which is no action or hook. Use any of: ${[...known].join(', ')}.`);
}

function wasOffline(root: LoopSpec, { steps }: StoredRun): boolean {
  const names = listLoopTree(root).flatMap(({ config }) => config.offlineModel?.name ?? []);
  return (
    names.length > 0 &&
    steps.every(({ events }) => events.every((event) => event.type !== 'model.call' || names.includes(event.model)))
  );
}

/**
 * Finds the attachments for a replay. Prompts need only their names, so a file that is gone is an error only for code
 * that opens it.
 */
async function findAttachments(
  { background: { attachments: records } }: LoopContext,
  given: readonly Attachment[] | undefined,
): Promise<readonly Attachment[]> {
  if (!records) return given ?? [];
  return given ? reattach(records, given) : reattachOrDefer(records, undefined);
}
