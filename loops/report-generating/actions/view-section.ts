import { op } from 'loopchart';
import * as v from 'valibot';
import { headingParam, sectionNamed } from '../sections.js';
import { defineAction } from '../setup.js';

export const viewSectionAction = defineAction({
  name: 'view_section',
  description: 'Move your window to another part of the report.',
  params: v.object({
    heading: headingParam,
    from: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0), v.description('The first line to show.'))),
  }),
  idempotent: true,
  verify: ({ params, vars }) => void sectionNamed(vars.sections, params.heading),
  handle({ params, vars }) {
    const { heading, body, index } = sectionNamed(vars.sections, params.heading);
    const line = Math.min(params.from || 1, body.split('\n').length);
    return op.Continue({
      vars: { window: { section: index, line } },
      feedback: `The window is on "${heading}", line ${line}.`,
    });
  },
});
