import type { LoopEvent } from '../../machines/loop/events.js';
import { op } from '../define/op.js';
import { acceptOp } from './work/accept-op.js';
import type { StageEnv } from './work/env.js';
import { redactedBy } from './work/redact.js';

/** Runs once the wait is over. With no response, its deadline has passed. */
export function waiting(env: StageEnv): Promise<LoopEvent> {
  const { response } = env.io;
  if (!response)
    return acceptOp(
      op.Continue({ feedback: 'The wait timed out: no answer came before the deadline.' }),
      'The deadline',
      env,
    );
  return acceptOp(
    'text' in response ? op.Continue({ feedback: redactedBy(env.lineage, response.text) }) : response,
    'The response',
    env,
  );
}
