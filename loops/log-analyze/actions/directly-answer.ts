import { op } from 'loopchart';
import * as v from 'valibot';
import { inertMarkdown } from '../../shared/markdown.js';
import { report } from '../report.js';
import { defineAction } from '../setup.js';

export const directlyAnswerAction = defineAction({
  name: 'directly_answer',
  description: 'End with your answer. The findings that the user has not seen are added below it for you.',
  params: v.object({
    answer_payload: v.pipe(v.string(), v.trim(), v.nonEmpty(), v.description('The report, in Markdown.')),
  }),
  // No node: the text may quote the log, so nobody sees it until it is inert. The engine then streams the answer.
  tags: { FINAL_ANSWER: { param: 'answer_payload' } },
  idempotent: true,
  handle: (ctx) => op.Exit({ answer: report(inertMarkdown(ctx.params.answer_payload), ctx) }),
});
