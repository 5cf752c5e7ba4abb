import { op } from 'loopchart';
import * as v from 'valibot';
import { SEVERITIES } from '../../shared/severity.js';
import { anomalyOf, candidateIds, candidatesOf, idsProblem, whatIsLeft } from '../review.js';
import { defineAction } from '../setup.js';

export const confirmCandidatesAction = defineAction({
  name: 'confirm_candidates',
  description: 'Record candidates as findings, several at once. Their evidence and counts are filled in for you.',
  params: v.object({
    ids: candidateIds,
    severity: v.optional(v.pipe(v.picklist(SEVERITIES), v.description('Only to change theirs.'))),
  }),
  idempotent: true,
  verify: ({ params, vars }) => idsProblem(params.ids, vars),
  handle({ params: { ids, severity }, vars }) {
    const recorded = new Set(vars.anomalies.map(({ candidate }) => candidate));
    const added = candidatesOf(vars).filter(({ id }) => ids.includes(id) && !recorded.has(id));
    const anomalies = [...vars.anomalies, ...added.map(anomalyOf)].map((anomaly) =>
      severity && ids.includes(anomaly.candidate ?? '') ? { ...anomaly, severity } : anomaly,
    );
    const patch = { anomalies, dismissed: vars.dismissed.filter(({ candidate }) => !ids.includes(candidate)) };
    return op.Continue({
      vars: patch,
      feedback: `Confirmed ${ids.join(', ')}. ${whatIsLeft({ ...vars, ...patch })}`,
      timeline: added.map((each) => ({ finding: `${severity ?? each.severity} ${each.type} at line ${each.line}` })),
    });
  },
});
