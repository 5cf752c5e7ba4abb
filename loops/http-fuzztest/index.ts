import { maskSecrets } from 'loopchart';
import { instruction, progress, query } from '../../prompts/http-fuzztest.generated.js';
import { answerWith } from '../shared/http/answer.js';
import { batchesAreNoSpin } from '../shared/spin.js';
import { fuzzActions } from './actions/index.js';
import { markProblemAction } from './actions/mark-problem.js';
import { setHttpRequestAction } from './actions/set-http-request.js';
import { finalize } from './finalize.js';
import { init } from './init.js';
import { chargeLostStep, stopAtCap } from './keep-count.js';
import { options } from './options.js';
import { report } from './report.js';
import { defineLoop } from './setup.js';

export const httpFuzztest = defineLoop({
  name: 'http_fuzztest',
  title: { en: 'HTTP robustness test', zh: 'HTTP 健壮性测试' },
  description: {
    en: 'Varies a request to your own HTTP service, and reports the responses that differ or break.',
    zh: '对你自己的 HTTP 服务变换请求，并报告有差异或出错的响应。',
  },
  usage:
    'Use it when the user wants their own HTTP service tried with unusual input, and gives a URL or a raw request, ' +
    'or follows up on such a test. Examples: "Fuzz http://localhost:3000/items?id=1", "Does this endpoint survive bad JSON?"',
  options,
  vars: {
    task: '',
    request: null,
    secrets: { numbered: [], forms: [] },
    baseline: null,
    trials: [],
    meter: { used: 0, lastAt: 0 },
    counted: false,
    gaps: [],
  },
  instruction,
  query,
  redact: maskSecrets,
  reactive: progress,
  actions: [
    ...fuzzActions,
    markProblemAction,
    setHttpRequestAction,
    answerWith('End with your summary. The marked problems are listed below it for you.', report),
  ],
  spin: batchesAreNoSpin,
  maxIterations: 15,
  init,
  postIteration: [chargeLostStep, stopAtCap],
  finalize,
  finalizeInForks: true,
});
