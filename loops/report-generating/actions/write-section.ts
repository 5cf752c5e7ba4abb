import { op } from 'loopchart';
import * as v from 'valibot';
import { findSection, headingParam, MAX_SECTIONS, sectionNamed, sectionOf } from '../sections.js';
import { defineAction } from '../setup.js';

export const writeSectionAction = defineAction({
  name: 'write_section',
  description: 'Add a section to the report.',
  params: v.object({
    heading: headingParam,
    content: v.pipe(v.string(), v.description('Its text, in Markdown, without the heading.')),
    before: v.optional(
      v.pipe(v.string(), v.description('The heading of the section to put it before. Leave it out to add at the end.')),
    ),
  }),
  tags: { SECTION: { param: 'content' } },
  idempotent: true,
  verify({ params: { heading, content, before }, vars: { sections } }) {
    if (findSection(sections, heading) >= 0)
      return `"${heading}" is written already. Use change_section, or go on to the next.`;
    if (sections.length >= MAX_SECTIONS)
      return `A report holds up to ${MAX_SECTIONS} sections. Add to one with change_section.`;
    if (before) sectionNamed(sections, before);
    return void sectionOf(heading, content);
  },
  handle({ params: { heading, content, before }, vars: { sections } }) {
    const index = before ? sectionNamed(sections, before).index : sections.length;
    return op.Continue({
      vars: {
        sections: sections.toSpliced(index, 0, sectionOf(heading, content)),
        window: { section: index, line: 1 },
      },
      feedback: `Added "${heading}".`,
    });
  },
});
