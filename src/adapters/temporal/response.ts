// Converts the answer to a wait to and from JSON. It may be an op, whose errors, loops and undefined vars
// `JSON.stringify` would silently lose.
import type { JsonObject } from '../../../machines/json.js';
import { checkOp } from '../../define/check-op.js';
import { frozenCopy, toShownJson } from '../../define/json/copy.js';
import { toFailure } from '../../define/json/failure.js';
import type { WaitResponse } from '../../states/work/perform.js';

/** `unset` lists the vars that the op sets to `undefined`. */
export type SentResponse = { readonly body: JsonObject; readonly unset?: readonly string[] };

export function encodeResponse(response: WaitResponse): SentResponse {
  if (!('type' in Object(response))) return { body: frozenCopy({ ...response }, 'response') };
  const op = checkOp(response, 'The response');
  const body = {
    ...op,
    ...(op.feedback !== undefined && { feedback: toShownJson(op.feedback) }),
    ...(op.shown !== undefined && { shown: toShownJson(op.shown) }),
    ...(op.timeline && { timeline: toShownJson(op.timeline) }),
    ...(op.type === 'op.Fail' && { error: toFailure(op.error) }),
    ...(op.type === 'op.Spawn' && {
      children: op.children.map(({ loop, ...child }) => ({
        ...child,
        loop: typeof loop === 'string' ? loop : loop.name,
      })),
    }),
  };
  const unset = Object.entries(op.vars ?? {}).flatMap(([key, value]) => (value === undefined ? key : []));
  return { body: frozenCopy(body, 'response'), unset };
}

export function decodeResponse({ body, unset = [] }: SentResponse): WaitResponse {
  if (unset.length === 0) return body as WaitResponse;
  const vars = { ...(body.vars as JsonObject), ...Object.fromEntries(unset.map((key) => [key, undefined])) };
  return { ...(body as object), vars } as WaitResponse;
}
