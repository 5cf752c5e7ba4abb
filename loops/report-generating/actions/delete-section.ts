import { op } from 'loopchart';
import * as v from 'valibot';
import { headingParam, sectionNamed } from '../sections.js';
import { defineAction } from '../setup.js';

export const deleteSectionAction = defineAction({
  name: 'delete_section',
  description: 'Remove a section from the report.',
  params: v.object({ heading: headingParam }),
  idempotent: true,
  verify: ({ params, vars }) => void sectionNamed(vars.sections, params.heading),
  handle({ params, vars: { sections } }) {
    const { heading, index } = sectionNamed(sections, params.heading);
    return op.Continue({
      vars: { sections: sections.toSpliced(index, 1), window: { section: Math.max(0, index - 1), line: 1 } },
      feedback: `Deleted "${heading}".`,
    });
  },
});
