import * as templates from '../../../prompts/engine.generated.js';
import { defineGuard, type Guard, type GuardCtx, type Opinion } from '../../define/guard.js';
import { toShownJson } from '../../define/json/copy.js';
import { op } from '../../define/op.js';
import type { GuardOptions } from '../../define/settings.js';
import { render } from '../../define/template/template.js';
import { clip, joinParagraphs, jsonToText } from '../../model/prompt/text.js';
import { clipToTokens } from '../../model/prompt/tokens.js';
import { buildFlatSchema, MAX_ADVICE_CHARS } from '../work/judge.js';

const MAX_SENT_BACK = 2;

type GoalVerdict = { reason?: string; met: boolean; next_steps?: string };
type State = { at: number; sentBack: number };

const verdict = buildFlatSchema<GoalVerdict>({
  reason: 'string?',
  met: 'boolean',
  next_steps: 'string?',
});

/** Defines the built-in `verification` guard. With no options, it checks only when an op asks for it. */
export function defineVerificationGuard(options?: GuardOptions['verification']): Guard {
  const { every = Number.POSITIVE_INFINITY, onExit = false } = options ?? {};
  return defineGuard({
    name: 'verification',
    at: onExit ? ['turn', 'answer'] : 'turn',
    advisory: true,
    state: { at: 0, sentBack: 0 },
    when(ctx) {
      const { state, iteration, requested } = ctx;
      if (ctx.at === 'answer') return ctx.maySendBack && state.at < iteration && state.sentBack < MAX_SENT_BACK;
      return requested.verify ? state.at < iteration || iteration === 0 : iteration - state.at >= every;
    },
    async check(ctx) {
      const atExit = ctx.at === 'answer';
      // With no model, the turns are taken by rules in code, which can't act on advice.
      const left = !ctx.offline && ctx.workLeft();
      const { value, skipped }: Opinion<GoalVerdict> = left
        ? { value: { met: false, reason: left } }
        : await judge(ctx);
      const { met, reason, next_steps: nextSteps } = value ?? {};
      ctx.report({ type: 'verification', onExit: atExit, met, reason, nextSteps, ...skipped });
      ctx.setState({ at: ctx.iteration, sentBack: ctx.state.sentBack + Number(atExit && met === false) });
      if (met === undefined || (atExit && met)) return undefined;
      const [why, steps] = [reason, nextSteps].map((text = '') => clip(text, MAX_ADVICE_CHARS));
      const scope = { onExit: atExit, met, reason: why, nextSteps: steps };
      return op.Continue({ feedback: render(templates.verificationAdvice, scope) });
    },
  });
}

function judge(ctx: GuardCtx<'turn' | 'answer', State>): Promise<Opinion<GoalVerdict>> {
  const atExit = ctx.at === 'answer';
  const answer = atExit && joinParagraphs(ctx.answer, ctx.output !== undefined && jsonToText(toShownJson(ctx.output)));
  return ctx.judge({
    name: 'verify_goal',
    tier: 'quality',
    prompt: render(templates.verificationJudge, { onExit: atExit }),
    data: (maxTokens) =>
      joinParagraphs(
        // The periodic check reads less, since runs that don't need it pay for it too.
        ctx.digest(maxTokens * (atExit || ctx.requested.verify ? 0.6 : 0.4)),
        atExit && `The answer:\n${clipToTokens(answer || '(none)', maxTokens * 0.4)}`,
      ),
    output: verdict,
  });
}
