import { createContext, type LoopContext, type RunStart } from '../../../machines/loop/context.js';
import type { AnyLoop } from '../../define/context.js';
import type { GuardSpec } from '../../define/guard.js';
import { getLoopSpec } from '../../define/loop.js';
import type { Checkpoint } from '../../store/steps.js';
import type { Store } from '../../store/store.js';
import { isRefusal, type Order } from '../command.js';
import type { Launch, Launcher } from '../launch.js';
import type { LiveOptions } from '../options.js';
import { checkOpening } from '../readiness.js';
import { reattach, reattachOrDefer, toUnreadRecord } from './attachments.js';
import { checkSameLoop, MismatchError, reconcileCheckpoint, withAddedGuards } from './compatible.js';

/** Prepares a launch that goes on from these checkpoints with today's loop. Throws if that no longer fits the run. */
export async function prepareResume(
  loop: AnyLoop,
  guards: readonly GuardSpec[],
  standing: readonly Checkpoint[],
  live: LiveOptions,
  store: Store | undefined,
  denied?: string,
): Promise<Launch & { checkpoints: Checkpoint[] }> {
  const spec = getLoopSpec(loop);
  const { context: root } = standing[0] as Checkpoint;
  checkSameLoop(spec, root);
  // Parents are checked first, since only a parent's error can name the child that is gone.
  const checkpoints: Checkpoint[] = [];
  for (const checkpoint of standing) checkpoints.push(await reconcileCheckpoint(spec, guards, checkpoint, denied));
  const records = root.background.attachments;
  const attachments = records ? await reattach(records, live.attachments, store) : live.attachments;
  return { loop, root, checkpoints, live: { ...live, attachments } };
}

/**
 * Prepares the launch of a stored run that is opened for this command or, with none, to go on. Throws if it can't do
 * that here, unless the command is a cancel or a denial.
 */
export async function prepareForOrder(
  order: Order | undefined,
  loop: AnyLoop,
  { guards, tiers }: Pick<Launcher, 'guards' | 'tiers'>,
  standing: readonly Checkpoint[],
  live: LiveOptions,
  store: Store,
): Promise<Launch & { isStranded?: boolean }> {
  const root = getLoopSpec(loop);
  const answer = order?.type === 'respond' ? order : undefined;
  const mustWork = order !== undefined && isRefusal(order);
  try {
    const launch = await prepareResume(loop, guards, standing, live, store, mustWork ? answer?.waitId : undefined);
    if (order?.type !== 'cancel') checkOpening({ root, guards, tiers, deps: live.deps }, launch.checkpoints, answer);
    return launch;
  } catch (thrown) {
    if (!mustWork || !(thrown instanceof MismatchError)) throw thrown;
  }
  const checkpoints = standing.map((checkpoint) => withAddedGuards(root, guards, checkpoint));
  const { context } = checkpoints[0] as Checkpoint;
  const attachments = await reattachOrDefer(context.background.attachments ?? [], live.attachments, store);
  return { loop, root: context, checkpoints, live: { ...live, attachments }, isStranded: true };
}

/**
 * Records the attachments' names in the first step, so that a run that dies before reading them isn't resumed without
 * them. A thread records them itself.
 */
export function recordAttachmentNames({
  root,
  checkpoints,
  live: { attachments = [] },
}: Launch): RunStart & Partial<LoopContext> {
  if (checkpoints || root.run.thread !== undefined || attachments.length === 0) return root;
  return { ...root, background: { ...createContext(root).background, attachments: attachments.map(toUnreadRecord) } };
}
