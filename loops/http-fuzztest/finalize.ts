import { type FinalizeHook, op, render } from 'loopchart';
import { summarize } from '../../prompts/http-fuzztest.generated.js';
import { conclude } from '../shared/conclude.js';
import { maskedRequest } from './credentials.js';
import { outcomeOf } from './observe.js';
import type { Options } from './options.js';
import { appendix, report } from './report.js';
import type { Session } from './setup.js';
import { describeTrials } from './trials.js';

type Hook = FinalizeHook<Session, unknown, Options>;

const SUMMARIZED_GROUPS = 30;

/** These two endings can stop a step halfway. */
const noteInterruption: Hook = ({ outcome: { reason }, vars }) =>
  reason === 'cancelled' || reason === 'budget'
    ? op.Continue({
        vars: { gaps: [...vars.gaps, 'If a step was under way, its requests are not listed or counted.'] },
      })
    : undefined;

/** Saves the report, and writes its summary first if the model gave none. */
const saveReport: Hook = conclude<Session, unknown, Options>({
  artifact: 'http-fuzztest-report.md',
  forge: ({ vars: { task, request, secrets, baseline, trials, gaps }, outcome }) => ({
    name: 'summarize_fuzztest',
    prompt: render(summarize, { finished: outcome.status === 'completed' && gaps.length === 0 }),
    data: {
      task,
      request: request && maskedRequest(request, secrets),
      baseline: baseline && outcomeOf(baseline),
      results: describeTrials(trials, SUMMARIZED_GROUPS) || 'No variation was sent.',
      notTested: gaps,
    },
  }),
  plain: () => '# HTTP robustness test',
  complete: report,
  appendix,
});

/** As a file that is safe to share. The thread's next run gets the real one from vars. */
const saveRequest: Hook = async ({ vars: { request, secrets }, iteration, emit }) => {
  if (!request || iteration === 0) return;
  const text = maskedRequest(request, secrets, Number.POSITIVE_INFINITY);
  const content = `${text.replace(' /', () => ` ${request.origin}/`)}\n`;
  await emit.artifact({ name: 'request.http', content, contentType: 'message/http' });
};

export const finalize = [noteInterruption, saveReport, saveRequest];
