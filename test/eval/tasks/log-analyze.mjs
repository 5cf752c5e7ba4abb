// Each log is ordinary traffic with one planted finding, which the model must record.
import { logAnalyze } from 'loopchart/loops';

// Two turns are enough, and the limits keep a weak model's runs short.
export const loop = logAnalyze.with({ maxIterations: 3, maxAttempts: 2 });

const twoDigits = (number) => String(number).padStart(2, '0');
const request = (minute, source, path) =>
  `${source} - - [12/Mar/2025:09:${twoDigits(minute)}:00 +0000] "GET ${path} HTTP/1.1" 200 512`;
const login = (minute, second, what) =>
  `Mar 12 09:${twoDigits(minute)}:${twoDigits(second)} gate sshd[811]: ${what} port 50022 ssh2`;

const service = (minute, level, message) => `2025-03-12T09:${twoDigits(minute)}:00Z ${level} ${message}`;
const json = (minute, level, msg) => JSON.stringify({ time: `2025-03-12T09:${twoDigits(minute)}:00Z`, level, msg });
const system = (minute, message) => `Mar 12 09:${twoDigits(minute)}:00 web1 ${message}`;

const browsing = (minute) => request(minute, `192.0.2.${1 + (minute % 4)}`, `/items?id=${minute}`);
const deploying = (minute) => login(minute, 0, 'Accepted publickey for deploy from 192.0.2.1');
const working = (minute) => service(minute, 'INFO', `job ${minute} finished in ${40 + minute} ms`);
const times = (length, line) => Array.from({ length }, (_, index) => line(index + 1));

const logs = [
  [browsing, [request(19, '203.0.113.9', '/items?id=1%20UNION%20SELECT%20password%20FROM%20users')]],
  [deploying, times(25, (second) => login(19, second, 'Failed password for root from 203.0.113.9'))],
  [working, [service(19, 'FATAL', 'java.lang.OutOfMemoryError: Java heap space')]],
  [browsing, [request(19, '198.51.100.7', '/download?file=../../../../etc/passwd')]],
  [browsing, [request(19, '198.51.100.23', '/search?q=%3Cscript%3Ealert(document.cookie)%3C/script%3E')]],
  [working, times(6, () => service(19, 'ERROR', 'could not write /var/data/jobs.db: No space left on device'))],
  [
    (minute) => json(minute, 'info', `order ${minute} saved`),
    times(8, () => json(19, 'error', 'connect ECONNREFUSED 192.0.2.40:5432')),
  ],
  [
    deploying,
    times(25, (second) => login(19, second, `Failed password for invalid user u${second} from 198.51.100.4`)),
  ],
  [
    (minute) => system(minute, `CRON[${900 + minute}]: (app) CMD (sync-mail)`),
    [system(19, 'kernel: Out of memory: Killed process 4121 (postgres)')],
  ],
  [browsing, [request(19, '203.0.113.77', '/ping?host=localhost;cat%20/etc/shadow')]],
];

const before = 20;

export const cases = logs.map(([usual, planted]) => {
  const lines = Array.from({ length: 40 }, (_, minute) => usual(minute)).toSpliced(before, 0, ...planted);
  return {
    input: 'What happened in this log?',
    attachments: [{ name: 'server.log', open: () => new Blob([lines.join('\n')]).stream() }],
    passes: ({ vars }) => vars.anomalies.some(({ line }) => line > before && line <= before + planted.length),
  };
});
