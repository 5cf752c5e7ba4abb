import { op } from 'loopchart';
import * as v from 'valibot';
import { openCandidates, unknownCandidate } from '../review.js';
import { defineAction } from '../setup.js';

export const dismissCandidatesAction = defineAction({
  name: 'dismiss_candidates',
  description: 'Set aside candidates that are harmless, or already covered by a finding.',
  params: v.object({
    ids: v.pipe(v.array(v.string()), v.nonEmpty()),
    reason: v.pipe(v.string(), v.trim(), v.nonEmpty()),
  }),
  idempotent: true,
  verify: ({ params, vars }) => params.ids.map((id) => unknownCandidate(id, vars)).find(Boolean),
  handle({ params: { ids, reason }, vars }) {
    const open = openCandidates(vars).flatMap(({ id }) => (ids.includes(id) ? id : []));
    return op.Continue({
      vars: { dismissed: [...vars.dismissed, ...open.map((candidate) => ({ candidate, reason }))] },
      feedback: open.length > 0 ? `Dismissed ${open.join(', ')}.` : 'Those were already reviewed.',
    });
  },
});
