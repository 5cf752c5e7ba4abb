import { type LoopCtx, render } from 'loopchart';
import * as v from 'valibot';
import { listTasks, writeGuidance } from '../../prompts/plan.generated.js';
import type { Planning, PlanOptions } from './setup.js';
import { inOrder, taskList } from './tasks.js';

const guidanceOutput = v.object({
  guidance: v.pipe(v.string(), v.trim(), v.nonEmpty(), v.description('The document, in Markdown.')),
});

/** Two calls, since prose and a strict structure each come out better alone. */
export async function draft(
  ctx: LoopCtx<Planning, unknown, PlanOptions>,
): Promise<Pick<Planning, 'guidance' | 'tasks'>> {
  const { facts, excerpts } = ctx.vars;
  const goal = ctx.redact(ctx.input);
  ctx.emit.status('Writing the guidance');
  const { guidance } = await ctx.forge({
    name: 'write_guidance',
    prompt: render(writeGuidance, {}),
    data: { goal, facts, excerpts },
    output: guidanceOutput,
  });
  ctx.emit.status('Listing the tasks');
  const { tasks } = await ctx.forge({
    name: 'list_tasks',
    prompt: render(listTasks, { execute: ctx.options.execute ?? false, check: ctx.options.check ?? '' }),
    data: { goal, facts, guidance },
    output: taskList,
  });
  return { guidance, tasks: inOrder(tasks) };
}
