import type { LoopEvent } from '../../machines/loop/events.js';
import { withoutUndefined } from '../define/json/copy.js';
import { boundFeedback } from './work/accept-op.js';
import type { StageEnv } from './work/env.js';
import { hear, holdReply } from './work/hear.js';

const DENIED = 'The user denied this action, so it was not done.';

/** Runs once a person has decided. */
export async function approval(env: StageEnv): Promise<LoopEvent> {
  const { approved, reason } = env.io.response as { approved: boolean; reason?: string };
  if (approved) return { type: 'approval.granted' };
  if (!reason) return { type: 'approval.denied', feedback: DENIED };
  const { text, secrets } = await hear(reason, env);
  const held = await holdReply(text, `The reason: ${text}`, env);
  const feedback = held ? DENIED : await boundFeedback(`${DENIED} The reason: ${text}`, env);
  return withoutUndefined({ type: 'approval.denied', feedback, held, secrets });
}
