// Every call of `add` moves the flow, so each step pays for the check and for the move.
import { assign, createMachine } from 'xstate';
import * as loopchart from './loopchart.mjs';

const count = assign({ sums: ({ context }) => context.sums + 1 });
const add = (target) => ({ 'action.add': { guard: ({ event }) => event.params.a > 0, target, actions: count } });

const flow = createMachine({
  context: { sums: 0 },
  initial: 'even',
  states: {
    even: { description: 'Add the next pair.', on: add('odd') },
    odd: { description: 'Add the next pair, or save.', on: { ...add('even'), 'action.save': 'saved' } },
    saved: {},
  },
});

export const create = (setting) => loopchart.create({ ...setting, flow });
