import { createRuntime } from 'loopchart';
import { logAnalyze } from '../../../loops/log-analyze/index.js';
import { scanLogs } from '../../../loops/log-analyze/scan/scan.js';
import { textAttachment } from '../../../loops/shared/text.js';

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const clock = (seconds) => new Date(36_000_000 + seconds * 1000).toISOString().slice(11, 19);

export const access = (
  target,
  {
    ip = '198.51.100.7',
    status = 200,
    method = 'GET',
    at = 0,
    agent = 'Mozilla/5.0 (X11; Linux) Chrome/120.0.0.0',
  } = {},
) => `${ip} - - [14/Mar/2025:${clock(at)} +0000] "${method} ${target} HTTP/1.1" ${status} 512 "-" "${agent}"`;
export const sshd = (message, at = 0) => `Mar 14 ${clock(at)} host sshd[${100 + at}]: ${message}`;
export const failedLogin = (ip, at = 0) => sshd(`Failed password for root from ${ip} port ${4000 + at} ssh2`, at);
export const app = (message, at = 0) => `2025-03-14 ${clock(at)},123 ${message}`;

export const scan = (lines) => scanLogs([textAttachment('test.log', lines.join('\n'))]);

/** Runs the loop on a log, given as lines or bytes, or else on the input alone. */
export async function analyze(log, { input = '', loop = logAnalyze, others = [], ...runtime } = {}) {
  const open = () => new Blob([Array.isArray(log) ? log.join('\n') : log]).stream();
  const run = createRuntime(runtime).run(loop, input, {
    attachments: log ? [{ name: 'test.log', open }, ...others] : [],
  });
  const events = [];
  run.events$.subscribe((event) => events.push(event));
  const result = await run.result;
  const streamed = (node) =>
    events.flatMap((event) => (event.type === 'stream.delta' && event.nodeId === node ? event.text : [])).join('');
  return { ...result, streamed, eventsOf: (type) => events.filter((event) => event.type === type) };
}
