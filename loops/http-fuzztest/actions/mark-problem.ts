import { clip, op } from 'loopchart';
import * as v from 'valibot';
import { SEVERITIES } from '../../shared/severity.js';
import { defineAction } from '../setup.js';

export const markProblemAction = defineAction({
  name: 'mark_problem',
  description: 'Count responses as problems, such as bad input that was accepted, or rate a PROBLEM anew.',
  params: v.object({
    ids: v.pipe(v.array(v.pipe(v.number(), v.integer())), v.minLength(1), v.description('Their numbers: 3 for #3.')),
    reason: v.pipe(
      v.string(),
      v.trim(),
      v.nonEmpty(),
      v.description("What is wrong, in a few words of the user's language."),
    ),
    severity: v.optional(
      v.pipe(
        v.picklist(SEVERITIES),
        v.description("High if it gets past a check of access, or shows or changes others' data."),
      ),
      'medium',
    ),
  }),
  idempotent: true,
  verify({ params, vars: { trials } }) {
    const unknown = params.ids.find((id) => !trials[id - 1]);
    return unknown === undefined ? undefined : `There is no response #${unknown}. There are ${trials.length} so far.`;
  },
  handle: ({ params: { ids, reason, severity }, vars }) =>
    op.Continue({
      vars: {
        trials: vars.trials.map((trial, index) =>
          ids.includes(index + 1) ? { ...trial, problem: clip(reason, 200), severity, isMarked: true } : trial,
        ),
      },
      feedback: `Marked ${ids.map((id) => `#${id}`).join(', ')}.`,
    }),
});
