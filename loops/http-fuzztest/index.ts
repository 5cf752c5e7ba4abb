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

/**
 * The `http_fuzztest` loop, which sends variations of one request to your own service and reports the responses that
 * break. Its options are `allowOrigin`, `maxRequests`, `rate` and `requestTimeoutMs`.
 *
 * **The request** is the first of these that it finds. It then streams a short plan to the node `http-fuzztest-plan`.
 *
 * 1. A raw request of up to 2 million characters, in the input or the first attachment. This may be the output of `curl
 * -v`, HTTP/2 headers with `:authority`, a browser's headers pane, or a URL with headers under it. Its `Host` chooses
 * among the allowed origins, and `Accept-Encoding` is dropped.
 * 2. A URL in the input.
 * 3. A request that the speed tier reads from other input with a URL or a path, such as a curl or PowerShell command.
 * If that call fails, the model's first action must be `set_http_request`.
 * 4. The thread's previous request.
 *
 * **Each action** tries up to 100 values, given as a list, a `range` of whole numbers, `lengths` of long strings, or
 * `omit`. A missing query parameter, header or cookie is added. A body's field is named by a path such as
 * `user.tags.0`, and can take any JSON value. The rule for PUT, PATCH and DELETE also holds for overrides such as
 * `_method`.
 *
 * **Responses** are compared with the baseline by status, redirects, media type, body and time.
 *
 * - Times, UUIDs and tokens in a body are ignored.
 * - If responses differ only in numbers, the unchanged request is sent once more. Numbers in its first 32,000
 *   characters that changed by themselves, such as an id that counts up, are then ignored too.
 * - Responses are grouped only if they are the same apart from those parts, and from an echo of the value that was
 *   sent.
 * - A slow response has low severity, and other problems medium. The model can change that with `mark_problem`.
 *
 * **Limits**
 *
 * - The connection goes to the request's origin, with no proxy, whatever the path or `Host` says. Certificates are
 *   checked, and `NODE_EXTRA_CA_CERTS` adds your own.
 * - Paths are sent as written, including `..` and `//`. Line breaks in headers, CONNECT, and framing headers such as
 *   `Content-Length` and `Transfer-Encoding` are refused.
 * - Up to 3 redirects are followed, each to an allowed origin. Credential headers aren't sent on to another origin.
 * - The first 256 KiB of a response are read, after decompression. An action stops after three requests in a row get no
 *   response.
 * - An action that a crash cut off isn't repeated. The most requests that it could have sent count against
 *   `maxRequests`.
 *
 * The run ends after 15 turns or at `maxRequests`. The answer has a line for each of the five worst kinds of problem,
 * and for every kind of high severity. The saved report also lists the responses that weren't problems.
 *
 * Its source is an example of an `init` with fallbacks: it parses, then makes a forge call, then reads `ctx.previous`.
 */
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
