// The `lookup` task, with a flow that holds the model to the order of its steps.
import { createMachine } from 'xstate';
import { loop as plain } from './lookup.mjs';

export { cases } from './lookup.mjs';

export const loop = plain.with({
  flow: createMachine({
    initial: 'finding',
    states: {
      finding: { description: "Find the order's parcel number.", on: { 'action.find_order': 'tracking' } },
      tracking: { description: 'Track that parcel.', on: { 'action.track_parcel': 'answering' } },
      answering: {
        description: 'Tell the user which city it is in.',
        on: { 'action.directly_answer': 'answering', 'action.finish': {} },
      },
    },
  }),
});
