// These replace the built-in endings. A passing check ends the loop by itself, so none can end it well.
import { op } from 'loopchart';
import * as v from 'valibot';
import type { Context } from '../setup.js';
import { defineAction } from '../setup.js';

const common = {
  description: 'Stop. This is allowed only when the user has just denied an action.',
  idempotent: true,
  verify: ({ last }: Context): string | undefined =>
    last?.denied
      ? undefined
      : "You can't end before the check passes. Change the code with write_code or edit_code, or use give_up.",
  handle: () => op.Fail<object>('Running the check was not approved.'),
};

export const directlyAnswerAction = defineAction({
  ...common,
  name: 'directly_answer',
  params: v.object({ answer_payload: v.optional(v.string()) }),
});

export const giveUpAction = defineAction({
  name: 'give_up',
  description: "End as a failure, because the check can't be made to pass by honest changes to the code.",
  params: v.object({
    reason: v.pipe(
      v.string(),
      v.trim(),
      v.nonEmpty(),
      v.description("Why, and what would help, in the user's language."),
    ),
  }),
  idempotent: true,
  handle: ({ params }) => op.Fail(params.reason),
});

export const finishAction = defineAction({ ...common, name: 'finish' });
