import { render } from 'loopchart';
import { summarize } from '../../prompts/http-flow-analyze.generated.js';
import { conclude } from '../shared/conclude.js';
import { report } from './report.js';
import type { Analysis } from './setup.js';

/** Saves the report, and writes its summary first if the model gave none. */
export const finalize = conclude<Analysis>({
  artifact: 'http-flow-report.md',
  forge: ({ vars, outcome }) => ({
    name: 'summarize_flows',
    prompt: render(summarize, { finished: outcome.status === 'completed' }),
    data: vars,
  }),
  plain: () => '# HTTP flow analysis\n\nNo summary was written. This is what the run gathered.',
  complete: report,
});
