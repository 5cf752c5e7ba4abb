import { maskSecrets } from 'loopchart';
import { instruction, progress, query } from '../../prompts/http-flow-analyze.generated.js';
import { answerWith } from '../shared/http/answer.js';
import { batchesAreNoSpin } from '../shared/spin.js';
import { filterFlowsAction } from './actions/filter-flows.js';
import { matchFlowsAction } from './actions/match-flows.js';
import { readFlowAction } from './actions/read-flow.js';
import { releaseCapture } from './capture.js';
import { finalize } from './finalize.js';
import { collectFinding } from './findings.js';
import { init } from './init.js';
import { report } from './report.js';
import { defineLoop } from './setup.js';

export const httpFlowAnalyze = defineLoop({
  name: 'http_flow_analyze',
  title: { en: 'HTTP flow analysis', zh: 'HTTP 流量分析' },
  description: {
    en: "Answers questions about the requests in a browser's HAR file, with cookies and credentials masked.",
    zh: '分析浏览器 HAR 文件中的请求并回答问题；Cookie 和凭据会先被遮蔽。',
  },
  usage:
    'Use it when the user attaches a HAR file (.har): HTTP traffic that a browser or proxy recorded. It sends nothing. ' +
    'Examples: "Why does checkout fail in this HAR?", "Which requests are slow?", "What goes to third parties?"',
  vars: { question: '', overview: null, findings: [], evidence: [] },
  instruction,
  query,
  redact: maskSecrets,
  // The loop reads its file itself, and shows the model only what it has found there.
  showAttachments: false,
  reactive: progress,
  actions: [
    filterFlowsAction,
    matchFlowsAction,
    readFlowAction,
    answerWith('End with the answer. Your findings and the flows you examined are saved beside it for you.', report),
  ],
  spin: batchesAreNoSpin,
  maxIterations: 15,
  init,
  postIteration: collectFinding,
  finalize: [releaseCapture, finalize],
  finalizeInForks: true,
});
