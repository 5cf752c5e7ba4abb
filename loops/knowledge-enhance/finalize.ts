import { type FinalizeCtx, render } from 'loopchart';
import { writeDocument } from '../../prompts/knowledge-enhance.generated.js';
import { conclude } from '../shared/conclude.js';
import { placeOf } from '../shared/folder/excerpts.js';
import { codeBlock, inertMarkdown } from '../shared/markdown.js';
import { citedIn, listedIn, unknownCitations, withSources } from './document.js';
import { noAnswer } from './no-answer.js';
import type { Research } from './setup.js';

const MAX_GIVEN_PASSAGES = 12;
const MAX_QUOTED_PASSAGES = 5;

export const writeAnyway = conclude<Research>({
  artifact: 'research.md',
  forge: ({ input, redact, vars }) => ({
    name: 'write_document',
    prompt: render(writeDocument, {}),
    data: {
      question: redact(input),
      passages: vars.passages.slice(0, MAX_GIVEN_PASSAGES).map(({ text }, index) => ({ number: index + 1, text })),
    },
  }),
  accept(written, { vars }) {
    const document = inertMarkdown(written);
    return citedIn(document).length > 0 && unknownCitations(document, vars).length === 0;
  },
  plain({ vars }) {
    if (vars.passages.length === 0) return noAnswer(vars);
    const quotes = vars.passages
      .slice(0, MAX_QUOTED_PASSAGES)
      .map(({ text }, index) => `\\[${index + 1}]\n\n${codeBlock(text)}`);
    return ['No answer was drawn from the sources. These passages came closest:', ...quotes].join('\n\n');
  },
  complete: (text, { vars }) => withSources(text, vars),
});

export function showSources({ outcome, vars, emit }: FinalizeCtx<Research>): void {
  for (const number of listedIn(outcome.answer ?? '')) {
    const passage = vars.passages[number - 1];
    if (passage) emit.reference({ title: `[${number}] ${placeOf(passage)}`, content: passage.text });
  }
}
