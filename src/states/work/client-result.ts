// Takes a page's result for a client tool. It comes from the user's side, so it passes `redact` and the input guards.

import { lastTurn } from '../../../machines/history.js';
import { type Json, jsonToText } from '../../../machines/json.js';
import type { LoopEvent } from '../../../machines/loop/events.js';
import { hasGuardsAt } from '../../../machines/loop/position.js';
import { toShownJson, withoutUndefined } from '../../define/json/copy.js';
import type { Checked } from '../../define/schema/schema.js';
import { maskFields, redactSaid } from '../../define/secrets/taken.js';
import { prepareResults } from './accept-op.js';
import { findCallAtWork, loadParams } from './call-at-work.js';
import type { StageEnv } from './env.js';
import { hear } from './hear.js';
import { buildHookContext } from './hook-context.js';

export function checkResult(
  result: Json,
  { context, loop }: Pick<StageEnv, 'context' | 'loop'>,
): Checked | Promise<Checked> {
  const action = loop.actions.get(lastTurn(context.history).calls[context.call]?.action ?? '');
  return action?.client?.result?.check(result) ?? { ok: true, value: result };
}

export async function takeClientResult(env: StageEnv): Promise<LoopEvent> {
  const { result, error } = (env.io.response ?? {}) as { result?: Json; error?: string };
  if (!env.io.response) {
    const feedback = "The user's page gave no result in time. The outcome is unknown: it may have taken effect.";
    return { type: 'op.Continue', feedback, replied: { failed: true } };
  }
  // A result that doesn't fit was refused with the response, unless its schema is async.
  const checked = result === undefined ? undefined : await checkResult(result, env);
  const given = checked?.ok
    ? toShownJson(checked.value)
    : `The action failed: ${checked ? `its result is not valid: ${checked.problem}` : error}`;
  const { value, secrets } = await hearJson(given, env);
  const told = checked?.ok ? await toFeedback(value, env) : undefined;
  const results = await (told === undefined
    ? prepareResults(value, undefined, env)
    : prepareResults(toShownJson(told), value, env));
  const { run, call } = env.context;
  const note = withoutUndefined({
    kind: 'feedback',
    call,
    value: results.feedback as Json,
    shown: results.shown,
  } as const);
  return withoutUndefined({
    type: 'op.Continue',
    ...(hasGuardsAt(run, 'reply') ? { held: { kind: 'result', text: jsonToText(value), note } as const } : results),
    replied: checked?.ok ? {} : { failed: true },
    secrets: secrets.length > 0 ? secrets : undefined,
  });
}

async function toFeedback(result: Json, env: StageEnv): Promise<unknown> {
  const { call, action } = findCallAtWork(env) ?? {};
  return (
    call &&
    action?.client?.toFeedback?.(result, { ...buildHookContext(env), params: await loadParams(env, call, action) })
  );
}

/**
 * Applies `redact` to a JSON value twice: to each string alone, where no escape can hide a secret, and then to the
 * whole, where a key may name one.
 */
async function hearJson(given: Json, env: StageEnv): Promise<{ value: Json; secrets: string[] }> {
  const taken: string[] = [];
  const redact = (whole: string): string => {
    const { text, secrets = [] } = redactSaid(whole, env.screen.redact);
    taken.push(...secrets);
    return text;
  };
  const inParts = maskFields(given, redact, true);
  const { text, secrets = [] } = await hear(jsonToText(inParts), env);
  const all = [...taken, ...secrets];
  if (text === jsonToText(inParts)) return { value: inParts, secrets: all };
  try {
    return { value: typeof given === 'string' ? text : JSON.parse(text), secrets: all };
  } catch {
    // A mask in place of a number has made the JSON invalid, so the text is used.
    return { value: text, secrets: all };
  }
}
