import { op } from 'loopchart';
import * as v from 'valibot';
import { captureOf } from '../capture.js';
import { filtered, filterParams, PAGE, page } from '../filter.js';
import { finding, findingProblem } from '../findings.js';
import { lineOf } from '../flow.js';
import { defineAction } from '../setup.js';

export const filterFlowsAction = defineAction({
  name: 'filter_flows',
  description: `List the flows that fit all of the filters given, ${PAGE} at a time.`,
  params: v.object({
    ...filterParams,
    sort: v.optional(v.picklist(['order', 'slowest', 'largest']), 'order'),
    finding,
  }),
  idempotent: true,
  parallel: true,
  verify: ({ params, vars }) => findingProblem(params.finding, vars),
  async handle(ctx) {
    const { sort, skip } = ctx.params;
    const flows = filtered((await captureOf(ctx)).flows, ctx.params);
    if (sort !== 'order') flows.sort((a, b) => (sort === 'slowest' ? b.ms - a.ms : b.bytes - a.bytes));
    return op.Continue({ feedback: page(flows.length, skip, flows.slice(skip, skip + PAGE).map(lineOf)) });
  },
});
