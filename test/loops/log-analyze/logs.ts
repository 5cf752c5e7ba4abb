import { scanLog } from '../../../loops/log-analyze/scan/scan.js';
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

export const scan = (lines) => scanLog(textAttachment('test.log', lines.join('\n')));
