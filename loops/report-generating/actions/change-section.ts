import { type ActionCtx, op } from 'loopchart';
import * as v from 'valibot';
import { replaceOnce } from '../../shared/replace-once.js';
import { headingParam, type Section, sectionNamed, sectionOf } from '../sections.js';
import { type Drafting, defineAction } from '../setup.js';

const params = v.object({
  heading: headingParam,
  content: v.pipe(v.string(), v.description('The new text, in Markdown.')),
  old_text: v.optional(
    v.pipe(v.string(), v.description('The exact text to replace. Leave it out to replace the whole section.')),
  ),
});

export const changeSectionAction = defineAction({
  name: 'change_section',
  description: "Replace a section's text, or a part of it.",
  params,
  tags: { SECTION: { param: 'content' } },
  idempotent: true,
  verify: (ctx) => void changed(ctx),
  handle(ctx) {
    const { section, index, line } = changed(ctx);
    return op.Continue({
      vars: { sections: ctx.vars.sections.with(index, section), window: { section: index, line } },
      feedback: `Changed "${section.heading}".`,
    });
  },
});

function changed(ctx: ActionCtx<v.InferOutput<typeof params>, Drafting>): {
  section: Section;
  index: number;
  line: number;
} {
  const { content, old_text } = ctx.params;
  const { heading, body, index } = sectionNamed(ctx.vars.sections, ctx.params.heading);
  const section = sectionOf(heading, old_text ? replaceOnce(body, old_text, content) : content);
  const start = old_text ? Math.max(0, body.indexOf(old_text)) : 0;
  return { section, index, line: section.body.slice(0, start).split('\n').length };
}
