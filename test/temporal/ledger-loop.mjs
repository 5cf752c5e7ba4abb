import { op } from 'loopchart';
import { action, loopWith } from './loops.mjs';

const work = (name, config) =>
  action(
    name,
    async ({ deps, iteration, vars }) => {
      await deps.note(`${name} ${iteration}`);
      return op.Continue({ vars: { done: [...vars.done, iteration] } });
    },
    config,
  );

/** Each piece of its work is noted through `deps`. */
export const ledgerLoop = loopWith({
  vars: { done: [] },
  actions: [work('charge'), work('read', { idempotent: true })],
  init: ({ deps }) => deps.note('init'),
  finalize: ({ deps }) => deps.note('finalize'),
});
