import { op } from 'loopchart';
import * as v from 'valibot';
import { inertMarkdown } from '../../shared/markdown.js';
import { assemble } from '../report.js';
import { emptyReportProblem } from '../sections.js';
import { defineAction } from '../setup.js';

export const directlyAnswerAction = defineAction({
  name: 'directly_answer',
  description: 'End once every section is written. The title, your summary and the sections make up the report.',
  params: v.object({
    answer_payload: v.pipe(
      v.string(),
      v.trim(),
      v.description("The report's opening summary, in a few sentences. Don't repeat the sections."),
    ),
    title: v.optional(v.pipe(v.string(), v.trim(), v.maxLength(100), v.description("The report's title."))),
  }),
  tags: { FINAL_ANSWER: { param: 'answer_payload' } },
  idempotent: true,
  verify: ({ vars }) => emptyReportProblem(vars.sections),
  handle: ({ params, input, redact, vars }) =>
    op.Exit({ answer: assemble(params.title || redact(input), inertMarkdown(params.answer_payload), vars.sections) }),
});
