import { clip, render } from 'loopchart';
import { writeSummary } from '../../prompts/report-generating.generated.js';
import { conclude } from '../shared/conclude.js';
import { quoteExcerpts } from '../shared/folder/excerpts.js';
import { assemble } from './report.js';
import type { Drafting } from './setup.js';

/** Shared among the sections. */
const MAX_SUMMARIZED_LENGTH = 12_000;

/** The sections are never lost: a run that is stopped lacks only its summary. */
export const assembleAnyway = conclude<Drafting>({
  artifact: 'report.md',
  forge: ({ input, redact, vars: { sections, excerpts } }) => ({
    name: 'write_summary',
    prompt: render(writeSummary, { hasSections: sections.length > 0 }),
    data: {
      request: redact(input),
      material:
        sections.length > 0
          ? sections.map(({ heading, body }) => ({
              heading,
              body: clip(body, MAX_SUMMARIZED_LENGTH / sections.length),
            }))
          : excerpts,
    },
  }),
  plain: ({ vars }) => (vars.sections.length > 0 ? '' : `No section was written. ${quoteExcerpts(vars.excerpts)}`),
  complete: (summary, { input, redact, vars }) => assemble(redact(input), summary, vars.sections),
});
