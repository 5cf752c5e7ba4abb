// These replace the built-in endings. A passing check ends the loop by itself, so neither can end it well.
import { op } from 'loopchart';
import * as v from 'valibot';
import type { Context } from '../revision.js';
import { defineAction } from '../setup.js';

const common = {
  description: 'Give up. This is allowed only when the user has just denied an action.',
  idempotent: true,
  verify: ({ last }: Context): string | undefined =>
    last?.denied
      ? undefined
      : "You can't end before the check passes. Write the file with write_code, or mend it with edit_code.",
  handle: () => op.Fail<object>('Running the check was not approved.'),
};

export const directlyAnswerAction = defineAction({
  ...common,
  name: 'directly_answer',
  params: v.object({ answer_payload: v.optional(v.string()) }),
});

export const finishAction = defineAction({ ...common, name: 'finish' });
