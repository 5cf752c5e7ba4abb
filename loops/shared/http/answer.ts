import { type Action, defineAction, type LoopCtx, op } from 'loopchart';
import * as v from 'valibot';
import { inertMarkdown } from '../markdown.js';

/** A `directly_answer` whose text is made inert, since it may quote traffic, and then completed by `report`. */
export function answerWith<Vars extends object, Options extends object>(
  description: string,
  report: (summary: string, ctx: LoopCtx<Vars, unknown, Options>) => string,
): Action<Vars, unknown, Options> {
  return defineAction<{ answer_payload: string }, Vars, unknown, Options>({
    name: 'directly_answer',
    description,
    params: v.object({
      answer_payload: v.pipe(v.string(), v.trim(), v.nonEmpty(), v.description('The answer, in Markdown.')),
    }),
    tags: { FINAL_ANSWER: { param: 'answer_payload' } },
    idempotent: true,
    handle: (ctx) => op.Exit({ answer: report(inertMarkdown(ctx.params.answer_payload), ctx) }),
  });
}
