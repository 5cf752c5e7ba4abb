import { op } from 'loopchart';
import * as v from 'valibot';
import { codeSpan, inertMarkdown } from '../../shared/markdown.js';
import { evidenceFor } from '../evidence.js';
import { defineAction } from '../setup.js';

export const directlyAnswerAction = defineAction({
  name: 'directly_answer',
  description: 'End with the answer. Cite each claim as `path:line`. Every citation is checked.',
  params: v.object({
    answer_payload: v.pipe(v.string(), v.trim(), v.nonEmpty(), v.description('The answer, in Markdown.')),
  }),
  // No node: nobody sees the text until it is checked and inert.
  tags: { FINAL_ANSWER: { param: 'answer_payload' } },
  idempotent: true,
  async verify(ctx) {
    const { problems } = await evidenceFor(ctx.params.answer_payload, ctx);
    return problems.length > 0 ? `${problems.join(' ')} Cite only lines that you have seen.` : undefined;
  },
  async handle(ctx) {
    const { cited, absent } = await evidenceFor(ctx.params.answer_payload, ctx);
    const parts = [
      inertMarkdown(ctx.params.answer_payload),
      cited.length === 0 && '> This answer cites no line of the files, so none of it was checked.',
      absent.length > 0 && `> Not among the files that could be read: ${absent.map(codeSpan).join(', ')}.`,
    ];
    return op.Exit({ answer: parts.filter(Boolean).join('\n\n') });
  },
});
