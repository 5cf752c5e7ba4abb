import { render } from 'loopchart';
import { summarize } from '../../prompts/http-flow-analyze.generated.js';
import { conclude } from '../shared/conclude.js';
import { appendix, report } from './report.js';
import type { Analysis } from './setup.js';

const NO_SUMMARY = 'No summary was written. This is what the run gathered.';

/** Saves the report, and writes its summary first if the model gave none. */
export const finalize = conclude<Analysis>({
  artifact: 'http-flow-report.md',
  forge: ({ vars, outcome }) => ({
    name: 'summarize_flows',
    prompt: render(summarize, { finished: outcome.status === 'completed' }),
    data: vars,
  }),
  plain: (ctx) => `${NO_SUMMARY}\n\n${appendix(ctx)}`,
  complete: report,
  appendix: (ctx, answer) => (answer.includes(NO_SUMMARY) ? '' : appendix(ctx)),
});
