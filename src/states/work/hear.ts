// What a user replies to a wait: the answer to a question, or the reason for a denial.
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

/** Gives the reply as words for the chart to hold, if it has input guards to pass. `feedback` is what the model is then told. */
export async function holdReply(text: string, feedback: Json, env: StageEnv): Promise<LoopEvent['held']> {
  const { run, call } = env.context;
  if (!hasGuardsAt(run, 'reply')) return undefined;
  return { kind: 'reply', text, note: { kind: 'feedback', call, value: await boundFeedback(feedback, env) } };
}
