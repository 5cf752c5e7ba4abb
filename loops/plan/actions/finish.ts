import { drawUp } from '../execute.js';
import { defineAction } from '../setup.js';

export const finishAction = defineAction({
  name: 'finish',
  description: 'End the gathering. The plan is then drawn up from the recorded facts.',
  idempotent: true,
  handle: (ctx) => drawUp(ctx, ctx.vars.facts),
});
