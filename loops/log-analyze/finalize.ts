import { type FinalizeCtx, render } from 'loopchart';
import { writeReport } from '../../prompts/log-analyze.generated.js';
import { conclude } from '../shared/conclude.js';
import { appendix, report } from './report.js';
import { openCandidates, type Review } from './review.js';
import { plainSummary, wasAllRated } from './summary.js';

const ALL_CLEAR =
  /\bnothing (?:\w+ ){0,2}(?:found|detected|to report)|\bno (?:\w+ )?(?:anomal|issues|problems|findings|threats)|\b(?:is|looks|appears) (?:clean|healthy)/i;

const isFinished = ({ outcome, vars }: FinalizeCtx<Review>): boolean =>
  outcome.status === 'completed' && openCandidates(vars).length === 0;

/** Saves the report, and writes it first if the run ended without one. */
export const finalize = conclude<Review>({
  artifact: 'log-report.md',
  forge: (ctx) => ({
    name: 'write_report',
    prompt: render(writeReport, { finished: isFinished(ctx) }),
    data: {
      // Without an attachment the input is the log itself.
      question: ctx.attachments.length > 0 || ctx.vars.reported ? ctx.redact(ctx.input) : '',
      findings: ctx.vars.anomalies,
      notReviewed: openCandidates(ctx.vars),
      log: { ...ctx.vars.digest, candidates: undefined },
    },
  }),
  accept: (written, ctx) => (isFinished(ctx) && wasAllRated(ctx.vars.digest)) || !ALL_CLEAR.test(written),
  plain: (ctx) => plainSummary(ctx.vars, { finished: isFinished(ctx) }),
  complete: report,
  appendix,
});
