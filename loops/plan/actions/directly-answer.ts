import * as v from 'valibot';
import { drawUp } from '../execute.js';
import { addFacts, factsProblem } from '../facts.js';
import { defineAction } from '../setup.js';

/** Replaces the built-in, which would end the loop without a plan. */
export const directlyAnswerAction = defineAction({
  name: 'directly_answer',
  description: 'Record your last facts and end the gathering. The plan is then drawn up for you.',
  params: v.object({ answer_payload: v.pipe(v.string(), v.description('Facts not yet recorded, one a line.')) }),
  tags: { FINAL_ANSWER: { param: 'answer_payload' } },
  idempotent: true,
  verify: ({ params, vars }) => factsProblem(vars.facts, params.answer_payload),
  handle: (ctx) => drawUp(ctx, addFacts(ctx.vars.facts, ctx.params.answer_payload)),
});
