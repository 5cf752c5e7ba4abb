import { type LoopContext, type RunStart, startingContext } from '../../../machines/loop/context.js';
import type { AnyLoop } from '../../define/context.js';
import type { GuardSpec } from '../../define/guard.js';
import { loopSpecOf } from '../../define/loop.js';
import type { Checkpoint } from '../../store/steps.js';
import type { Store } from '../../store/store.js';
import type { Launch } from '../launch.js';
import type { LiveOptions } from '../options.js';
import { reattach, unreadRecordOf } from './attachments.js';
import { checkSameLoop, reconcileCheckpoint } from './compatible.js';

/** A launch that goes on from these checkpoints with today's definition. Throws if that no longer fits. */
export async function launchFrom(
  loop: AnyLoop,
  guards: readonly GuardSpec[],
  standing: readonly Checkpoint[],
  live: LiveOptions,
  store: Store | undefined,
): Promise<Launch & { checkpoints: Checkpoint[] }> {
  const spec = loopSpecOf(loop);
  const { context: root } = standing[0] as Checkpoint;
  checkSameLoop(spec, root);
  // Parents first, since a parent can say which child is gone.
  const checkpoints: Checkpoint[] = [];
  for (const checkpoint of standing) checkpoints.push(await reconcileCheckpoint(spec, guards, checkpoint));
  const records = root.background.attachments;
  const attachments = records ? await reattach(records, live.attachments, store) : live.attachments;
  return { loop, root, checkpoints, live: { ...live, attachments } };
}

/** So that a run that dies before it has read its attachments isn't resumed without them. A thread names them itself. */
export function namingAttachments({
  root,
  checkpoints,
  live: { attachments = [] },
}: Launch): RunStart & Partial<LoopContext> {
  if (checkpoints || root.run.thread !== undefined || attachments.length === 0) return root;
  return { ...root, background: { ...startingContext(root).background, attachments: attachments.map(unreadRecordOf) } };
}
