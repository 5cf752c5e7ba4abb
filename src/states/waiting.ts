import type { Wait } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import { questionOf } from '../../machines/loop/words.js';
import { withoutUndefined } from '../define/json/copy.js';
import type { LoopSpec } from '../define/loop.js';
import { type Op, op } from '../define/op.js';
import { type Checked, compileShape } from '../define/schema/schema.js';
import { acceptOp } from './work/accept-op.js';
import { takeClientResult } from './work/client-result.js';
import type { StageEnv } from './work/env.js';
import { hear, holdReply } from './work/hear.js';

/** Runs once the wait is over. With no response, its deadline has passed. */
export async function waiting(env: StageEnv): Promise<LoopEvent> {
  if (env.context.wait?.kind === 'client') return takeClientResult(env);
  const { response } = env.io;
  const accept = (given: unknown): Promise<LoopEvent> => acceptOp(given, 'The response', env);
  if (!response) return accept(op.Continue({ feedback: 'The wait timed out: no answer came before the deadline.' }));
  if (!('text' in response)) return accept(withOutput(response as Op, await checkOutput(response as Op, env.loop)));

  const { text, secrets } = await hear(response.text, env);
  const wait = env.context.wait as Wait;
  // A job's text is a result and needs no input guard, unless the job asked the user a question.
  const held = wait.kind === 'job' && !questionOf(wait) ? undefined : await holdReply(text, text, env);
  return withoutUndefined({
    ...(await accept(op.Continue({ feedback: held ? undefined : text }))),
    held,
    secrets,
    replied: wait.kind === 'question' ? { text } : undefined,
  });
}

/** Checks a response's `output` against the loop's schema, since no type checker has seen it. */
export function checkOutput(response: Op, { name, config }: LoopSpec): Checked | Promise<Checked> | undefined {
  const { output } = response as { output?: never };
  return output === undefined || !config.output
    ? undefined
    : compileShape(config.output, `The output of "${name}"`).check(output);
}

/** Puts the checked output into the response. Throws if it didn't fit. */
export function withOutput(response: Op, checked: Checked | undefined): Op {
  if (checked && !checked.ok) throw new TypeError(`The output of the response is not valid: ${checked.problem}`);
  return checked ? ({ ...response, output: checked.value } as Op) : response;
}
