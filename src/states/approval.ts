import type { LoopEvent } from '../../machines/loop/events.js';
import { boundFeedback } from './work/accept-op.js';
import type { StageEnv } from './work/env.js';
import { redactedBy } from './work/redact.js';

/** Runs once a person has decided. */
export async function approval(env: StageEnv): Promise<LoopEvent> {
  const { approved, reason } = env.io.response as { approved: boolean; reason?: string };
  if (approved) return { type: 'approval.granted' };
  const feedback = `The user denied this action, so it was not done.${reason ? ` The reason: ${redactedBy(env.lineage, reason)}` : ''}`;
  return { type: 'approval.denied', feedback: await boundFeedback(feedback, env) };
}
