import { approvalOf, writeAndCheck } from '../revision.js';
import { defineAction } from '../setup.js';

export const runCheckAction = defineAction({
  name: 'run_check',
  description: 'Run the check on the file as it is.',
  verify: ({ vars }) => (vars.code === null ? 'There is no file yet. Write it with write_code.' : undefined),
  approval: (_, ctx) => approvalOf(ctx, ctx.vars.code ?? ''),
  handle: (ctx) => writeAndCheck(ctx, ctx.vars.code ?? ''),
});
