import { op } from 'loopchart';
import * as v from 'valibot';
import { drawUp } from '../execute.js';
import { addFacts, factsProblem } from '../facts.js';
import { defineAction } from '../setup.js';

export const recordFactsAction = defineAction({
  name: 'record_facts',
  description: 'Add facts that the plan must take into account. Earlier ones are kept.',
  params: v.object({
    facts: v.pipe(v.string(), v.trim(), v.nonEmpty(), v.description('One fact a line, with the file that it is from.')),
  }),
  tags: { FACTS: { param: 'facts' } },
  idempotent: true,
  verify: ({ params, vars }) => factsProblem(vars.facts, params.facts),
  handle(ctx) {
    const facts = addFacts(ctx.vars.facts, ctx.params.facts);
    if (ctx.iteration >= ctx.maxIterations) return drawUp(ctx, facts);
    const feedback = `New facts: ${facts.length - ctx.vars.facts.length}. Use finish when you know enough to plan.`;
    return op.Continue({ vars: { facts }, feedback });
  },
});
