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

/**
 * The `http_flow_analyze` loop, which answers questions about an attached HAR file. It sends no requests, and takes no
 * options.
 *
 * - It reads the first attachment whose name ends in `.har`, or else the first attachment. The report names the others.
 * - The file may be UTF-8, or UTF-16 with a byte order mark, and plain or gzipped. Base64 bodies are decoded, and
 *   missing fields are tolerated. Chrome's WebSocket messages are shown after the response body.
 * - The file may have 200 MB (million characters) unzipped, 100,000 requests and 300,000 different secrets. One request
 *   may have 20 MB and 500,000 JSON values. The run needs about as much memory as the file's size.
 * - Only the first 4 MB of a body are read. The answer names the bodies that were cut.
 * - If the file has no requests, the run completes and says so. If it is missing, damaged or not a HAR, the run fails
 *   and says why. Neither makes a model call.
 *
 * A *flow* here is one request with its response. The model has 15 turns, and these actions:
 *
 * - `filter_flows` lists flows by URL, method, status (such as `404`, `4xx,5xx` or `failed`) and media type. It lists
 *   them in order, or by time or size.
 * - `match_flows` finds the flows that match an RE2 pattern, or that don't, and shows the text around each match.
 * - `read_flow` shows a request and its response, 3,000 characters of each at a time.
 *
 * Each action also takes a `finding`, which is collected into `vars.findings`, so a note costs no turn. If the model
 * gives no answer, a forge call writes one. If that fails too, the answer is built from the findings.
 *
 * Its source is an example of masking data before the model sees it, and of collecting findings in `postIteration`.
 */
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
