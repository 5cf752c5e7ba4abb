import { op } from 'loopchart';
import * as v from 'valibot';
import { inertText } from '../../shared/markdown.js';
import { noAnswer } from '../no-answer.js';
import { defineAction } from '../setup.js';

export const reportNoAnswerAction = defineAction({
  name: 'report_no_answer',
  description: "End by saying that the sources don't answer the question.",
  params: v.object({
    missing: v.pipe(
      v.string(),
      v.trim(),
      v.description("What the sources lack, in one sentence, in the user's language."),
    ),
  }),
  idempotent: true,
  handle: ({ params, vars }) =>
    op.Exit({ answer: noAnswer(vars, inertText(params.missing)), vars: { answered: false } }),
});
