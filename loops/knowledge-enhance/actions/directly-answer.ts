import { op } from 'loopchart';
import * as v from 'valibot';
import { inertMarkdown } from '../../shared/markdown.js';
import { citedIn, unknownCitations, withSources } from '../document.js';
import { defineAction } from '../setup.js';

export const directlyAnswerAction = defineAction({
  name: 'directly_answer',
  description: 'End with the document. Cite passages by number, as in [1]. The list of sources is added for you.',
  params: v.object({
    answer_payload: v.pipe(v.string(), v.trim(), v.nonEmpty(), v.description('The document, in Markdown.')),
  }),
  tags: { FINAL_ANSWER: { param: 'answer_payload' } },
  idempotent: true,
  verify({ params, vars }) {
    const document = inertMarkdown(params.answer_payload);
    const unknown = unknownCitations(document, vars);
    if (unknown.length > 0)
      return `No passage has the number ${unknown.join(' or ')}. Cite only numbers that a search gave you, and put code in backticks.`;
    if (citedIn(document).length > 0) return undefined;
    return "The document cites nothing. Put a passage's number after each claim, as in [1]. If the sources don't answer, use report_no_answer.";
  },
  handle({ params, vars }) {
    const document = inertMarkdown(params.answer_payload);
    return op.Exit({ answer: withSources(document, vars), vars: { answered: true } });
  },
});
