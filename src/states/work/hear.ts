// Takes in a user's reply to a wait: the answer to a question, or the reason for a denial.
import type { Json } from '../../../machines/json.js';
import type { LoopEvent } from '../../../machines/loop/events.js';
import { hasGuardsAt } from '../../../machines/loop/position.js';
import { redactSaid, type Said } from '../../define/secrets/taken.js';
import { boundFeedback } from './accept-op.js';
import type { StageEnv } from './env.js';

export async function hear(text: string, env: StageEnv): Promise<Said> {
  // Other messages of the thread may have named a secret while this run waited.
  await env.resources.thread?.secrets.read();
  return redactSaid(text, env.screen.redact);
}

/**
 * Returns the reply as text for the chart to hold, or undefined if there are no input guards. `feedback` is what the
 * model is told once it has passed.
 */
export async function holdReply(text: string, feedback: Json, env: StageEnv): Promise<LoopEvent['held']> {
  const { run, call } = env.context;
  if (!hasGuardsAt(run, 'reply')) return undefined;
  return { kind: 'reply', text, note: { kind: 'feedback', call, value: await boundFeedback(feedback, env) } };
}
