// Each log is ordinary traffic with one planted finding, which the model must record.
import { logAnalyze } from 'loopchart/loops';

// Two turns are enough, and the limits keep a weak model's runs short.
export const loop = logAnalyze.with({ maxIterations: 3, maxAttempts: 2 });

const twoDigits = (number) => String(number).padStart(2, '0');
const request = (minute, source, path) =>
  `${source} - - [12/Mar/2025:09:${twoDigits(minute)}:00 +0000] "GET ${path} HTTP/1.1" 200 512`;
const login = (minute, second, what) =>
  `Mar 12 09:${twoDigits(minute)}:${twoDigits(second)} gate sshd[811]: ${what} port 50022 ssh2`;

const logs = [
  {
    usual: (minute) => request(minute, `192.0.2.${1 + (minute % 4)}`, `/items?id=${minute}`),
    planted: [request(19, '203.0.113.9', '/items?id=1%20UNION%20SELECT%20password%20FROM%20users')],
  },
  {
    usual: (minute) => login(minute, 0, 'Accepted publickey for deploy from 192.0.2.1'),
    planted: Array.from({ length: 25 }, (_, second) =>
      login(19, second + 1, 'Failed password for root from 203.0.113.9'),
    ),
  },
];

const before = 20;

export const cases = logs.map(({ usual, planted }) => {
  const lines = Array.from({ length: 40 }, (_, minute) => usual(minute)).toSpliced(before, 0, ...planted);
  return {
    input: 'What happened in this log?',
    attachments: [{ name: 'server.log', open: () => new Blob([lines.join('\n')]).stream() }],
    passes: ({ vars }) => vars.anomalies.some(({ line }) => line > before && line <= before + planted.length),
  };
});
