import type { JsonObject } from '../../machines/json.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import { withoutUndefined } from '../define/json/copy.js';
import { boundFeedback } from './work/accept-op.js';
import { checkEdit } from './work/edit-params.js';
import type { StageEnv } from './work/env.js';
import { hear, holdReply } from './work/hear.js';
import { serializeParams } from './work/params.js';

const DENIED = 'The user denied this action, so it was not done.';

type Decision = { readonly approved: boolean; readonly reason?: string; readonly params?: JsonObject };

/**
 * Runs once a person has decided. The model is told the reason for a denial, and the thread's message shows any reason.
 */
export async function approval(env: StageEnv): Promise<LoopEvent> {
  const { approved, reason, params } = env.io.response as Decision;
  const { text, secrets } = reason ? await hear(reason, env) : {};
  const heard = withoutUndefined({ replied: withoutUndefined({ approved, text, params }), secrets });
  if (approved) return { ...(params ? await grantEdit(params, env) : { type: 'approval.granted' }), ...heard };
  if (text === undefined) return { type: 'approval.denied', feedback: DENIED, ...heard };
  const held = await holdReply(text, `The reason: ${text}`, env);
  const feedback = held ? DENIED : await boundFeedback(`${DENIED} The reason: ${text}`, env);
  return withoutUndefined({ type: 'approval.denied', feedback, held, ...heard });
}

/**
 * Grants an approval with edited params. Params that don't fit were refused with the response already, unless their
 * schema is async.
 */
async function grantEdit(params: JsonObject, env: StageEnv): Promise<LoopEvent> {
  const { args, checked } = checkEdit(params, env);
  const result = await checked;
  if (result.ok) return { type: 'approval.granted', edit: { args, ...serializeParams(result.value) } };
  const feedback = `Not done: the approver changed the parameters, and they are not valid: ${result.problem}`;
  return { type: 'approval.denied', feedback: await boundFeedback(feedback, env) };
}
