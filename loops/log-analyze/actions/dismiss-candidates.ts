import { op } from 'loopchart';
import * as v from 'valibot';
import { candidateIds, idsProblem, openCandidates, whatIsLeft } from '../review.js';
import { defineAction } from '../setup.js';

export const dismissCandidatesAction = defineAction({
  name: 'dismiss_candidates',
  description: 'Set aside candidates that are harmless, or already covered by a finding.',
  params: v.object({
    ids: candidateIds,
    reason: v.pipe(v.string(), v.trim(), v.nonEmpty()),
  }),
  idempotent: true,
  verify: ({ params, vars }) => idsProblem(params.ids, vars),
  handle({ params: { ids, reason }, vars }) {
    const open = openCandidates(vars).flatMap(({ id }) => (ids.includes(id) ? id : []));
    const dismissed = [...vars.dismissed, ...open.map((candidate) => ({ candidate, reason }))];
    const done = open.length > 0 ? `Dismissed ${open.join(', ')}.` : 'Those were already reviewed.';
    return op.Continue({ vars: { dismissed }, feedback: `${done} ${whatIsLeft({ ...vars, dismissed })}` });
  },
});
