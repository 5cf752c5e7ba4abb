// These replace the built-in endings. The model says when the work is done, but only a passing check lets it.
import { type Op, op } from 'loopchart';
import * as v from 'valibot';
import { successAnswer } from '../answer.js';
import { refreshed } from '../open-files.js';
import { changedElsewhere, writtenFiles } from '../revision.js';
import { type Coding, type Context, defineAction } from '../setup.js';

function verify({ vars, last }: Context): string | undefined {
  if (vars.checked || last?.denied) return undefined;
  return "You can't end before the check passes on the files as they are. Change the code, or use run_check or give_up.";
}

async function end(ctx: Context, summary: string): Promise<Op<Coding>> {
  const { vars, last } = ctx;
  if (last?.denied) return op.Fail('The last step was not approved.');
  for (const file of writtenFiles(vars)) {
    const now = await refreshed(vars.root as string, file);
    if (now !== file) return op.Fail(changedElsewhere(file), { vars: { checked: false } });
  }
  return op.Exit({ vars: { summary, passed: true }, answer: successAnswer(ctx, summary) });
}

export const directlyAnswerAction = defineAction({
  name: 'directly_answer',
  description: 'End, once all that was asked for is done and the check passes. The diff is added for you.',
  params: v.object({
    answer_payload: v.optional(v.pipe(v.string(), v.trim(), v.description("What you did, in the user's language."))),
  }),
  tags: { FINAL_ANSWER: { param: 'answer_payload' } },
  idempotent: true,
  verify,
  handle: (ctx) => end(ctx, ctx.params.answer_payload || ctx.vars.summary),
});

export const giveUpAction = defineAction({
  name: 'give_up',
  description: "End as a failure, because the check can't be made to pass by honest changes to the code.",
  params: v.object({
    reason: v.pipe(
      v.string(),
      v.trim(),
      v.nonEmpty(),
      v.description("Why, and what would help, in the user's language."),
    ),
  }),
  idempotent: true,
  handle: ({ params }) => op.Fail(params.reason),
});

export const finishAction = defineAction({
  name: 'finish',
  description: 'As directly_answer, with the summary of your last change.',
  idempotent: true,
  verify,
  handle: (ctx) => end(ctx, ctx.vars.summary),
});
