import { type FinalizeCtx, render } from 'loopchart';
import { writeAnswer } from '../../prompts/smart-qa.generated.js';
import { conclude } from '../shared/conclude.js';
import { numbered, placeOf, quoteExcerpts } from '../shared/folder/excerpts.js';
import type { FolderVars } from '../shared/folder/files.js';
import { citationsIn } from './citations.js';
import { evidenceFor } from './evidence.js';

const MAX_REFERENCES = 30;

export const answerAnyway = conclude<FolderVars>({
  artifact: 'answer.md',
  forge: ({ input, redact, vars }) => ({
    name: 'write_answer',
    prompt: render(writeAnswer, {}),
    data: { question: redact(input), excerpts: vars.excerpts },
  }),
  // The writer has seen only the excerpts, so it made up whatever else it cites.
  accept: (written, { vars: { excerpts } }) =>
    citationsIn(written, new Set(excerpts.map(({ source }) => source))).every((citation) =>
      excerpts.some(
        ({ source, line = 0, endLine = line, text }) =>
          (source === citation.source && line <= citation.line && citation.endLine <= endLine) ||
          text.includes(citation.written),
      ),
    ),
  plain: ({ vars }) => quoteExcerpts(vars.excerpts),
});

export async function showCitedLines(ctx: FinalizeCtx<FolderVars>): Promise<void> {
  if (ctx.iteration === 0 || ctx.outcome.status !== 'completed') return;
  const { cited } = await evidenceFor(ctx.outcome.answer ?? '', ctx);
  for (const excerpt of cited.slice(0, MAX_REFERENCES))
    ctx.emit.reference({ title: placeOf(excerpt), content: numbered(excerpt) });
}
