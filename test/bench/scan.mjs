// Memory and time of log_analyze on large logs, each in a process of its own: `npm run build && node test/bench/scan.mjs`.
// `--against <folder of another build>` compares the two builds' rates on each kind of log instead.
// It fails if a run needs more than 300 MB, or if a byte of the large log costs twice as much as one of the small.
import { execFileSync } from 'node:child_process';
import { createWriteStream, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { createGzip } from 'node:zlib';

const [SMALL_MB, LARGE_MB] = [25, 200];
const MAX_MEMORY_MB = 300;
const MAX_COST_RATIO = 2;
const COMPARED_MB = 10;
const ROUNDS = 3;
/** Runs of one build differ by about this much. */
const MIN_RATE_RATIO = 0.9;
const THIS_BUILD = fileURLToPath(new URL('../..', import.meta.url));
const PLANTED = '\n203.0.113.9 - - [15/Mar/2025:00:00:00 +0000] "GET /?q=%3Cscript%3Ealert(1) HTTP/1.1" 200 1\n';

const clock = (n) => new Date(n * 30).toISOString().slice(11, 19);
const address = (n) => `10.${(n >> 16) & 255}.${(n >> 8) & 255}.${n & 255}`;
const word = (n) => n.toString(26).replace(/\d/g, (digit) => 'qrstuvwxyz'[digit]);
const HOSTILE = ['a', ' ', '1.', "'", '<a ', '%25', '\\', '/*', 'a:', '"', 'from ', 'union select ', '?a='];

const access = (n) =>
  `${address(n % 500)} - - [14/Mar/2025:${clock(n)} +0000] "GET /products/${n % 977}?page=${n % 7} HTTP/1.1" ${n % 211 ? 200 : 500} 5120 "-" "Mozilla/5.0 (X11; Linux x86_64)"\n`;
const distinct = (n) =>
  [
    `2025-03-14 ${clock(n)} ERROR job ${word(n)} lost its link to ${address(n)}\n`,
    `Mar 14 ${clock(n)} host sshd[1]: Failed password for ${word(n)} from ${address(n)} port 22 ssh2\n`,
    `${address(n)} - - [14/Mar/2025:${clock(n)} +0000] "GET /${word(n)}?f=../../etc/passwd HTTP/1.1" 404 1\n`,
  ][n % 3];

const level = (n) => (n % 97 ? 'INFO' : 'ERROR');
const application = (n) =>
  `2025-03-14 ${clock(n)},120 ${level(n)} [worker-${n % 8}] shop.orders.Checkout - order ${n} of ${n % 977} items was saved in ${n % 89} ms\n`;
const auth = (n) =>
  `Mar 14 ${clock(n)} gate sshd[${n % 30_000}]: ${
    [
      `pam_unix(sshd:auth): authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost=${address(n % 500)}`,
      `Failed password for root from ${address(n % 500)} port ${n % 60_000} ssh2`,
      `Received disconnect from ${address(n % 500)}: 11: Bye Bye [preauth]`,
    ][n % 3]
  }\n`;
const record = (n) => ({
  time: `2025-03-14T${clock(n)}Z`,
  level: level(n),
  msg: `order ${n} was saved`,
  ip: address(n % 500),
});

/** `part` makes the nth piece of a log. */
const LOGS = {
  'access log': { part: access },
  'access log, gzipped': { part: access, gzip: true },
  'application log': { part: application },
  'auth log': { part: auth },
  'JSON lines': { part: (n) => `${JSON.stringify(record(n))}\n` },
  'one JSON document': { part: (n) => `${n === 0 ? '{"records": [' : ','}\n${JSON.stringify(record(n), null, 2)}` },
  'every line and source distinct': { part: distinct },
  'one line': { part: (n) => `${word(n)} ` },
  'hostile lines, 8 times longer in the large log': {
    part: (n, megabytes) => `ERROR GET /?a=${''.padEnd(megabytes * 80, HOSTILE[n % HOSTILE.length])}\n`,
  },
};

async function write(path, { part, gzip }, megabytes) {
  function* chunks() {
    for (let n = 0, size = 0; size < megabytes * 1e6; ) {
      let chunk = '';
      while (chunk.length < 1e5) chunk += part(n++, megabytes);
      size += chunk.length;
      yield chunk;
    }
    yield PLANTED;
  }
  await pipeline(chunks(), ...(gzip ? [createGzip({ level: 1 })] : []), createWriteStream(path));
}

async function analyze(path, build) {
  const { exports } = JSON.parse(readFileSync(join(build, 'package.json'), 'utf8'));
  const load = (entry) => import(pathToFileURL(join(build, exports[entry].node ?? exports[entry].default)));
  const [{ logAnalyze }, { fileAttachment }, { createRuntime }] = await Promise.all(
    ['./loops', './node', '.'].map(load),
  );
  const before = process.cpuUsage();
  const { status, vars } = await createRuntime({}).run(logAnalyze, '', { attachments: [fileAttachment(path)] }).result;
  if (status !== 'completed' || !vars.anomalies.some(({ type }) => type === 'xss')) {
    throw new Error('The attack on the last line was not reported.');
  }
  const { user, system } = process.cpuUsage(before);
  return { seconds: (user + system) / 1e6, memory: (process.resourceUsage().maxRSS * 1024) / 1e6 };
}

const analyzeApart = (path, build) =>
  JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), '--analyze', path, build]));

async function measure(folder, log, megabytes) {
  const path = join(folder, 'bench.log');
  await write(path, log, megabytes);
  return analyzeApart(path, THIS_BUILD);
}

const logsNamed = (part = '') => Object.entries(LOGS).filter(([name]) => name.includes(part));

if (process.argv[2] === '--analyze') {
  console.log(JSON.stringify(await analyze(process.argv[3], process.argv[4])));
} else if (process.argv[2] === '--against') {
  const folder = mkdtempSync(join(tmpdir(), 'loopchart-scan-'));
  console.log(
    `| Log of ${COMPARED_MB} MB | CPU time | The other build's | Rate, against the other's |\n|---|--:|--:|--:|`,
  );
  try {
    for (const [name, log] of logsNamed(process.argv[4])) {
      const path = join(folder, 'bench.log');
      await write(path, log, COMPARED_MB);
      // The builds take turns, and each one's best round counts, since other work on the machine only adds time.
      const builds = [THIS_BUILD, resolve(process.argv[3])];
      const rounds = Array.from({ length: ROUNDS }, () => builds.map((build) => analyzeApart(path, build).seconds));
      const [ours, theirs] = builds.map((_, index) => Math.min(...rounds.map((round) => round[index])));
      console.log(`| ${name} | ${ours.toFixed(2)} s | ${theirs.toFixed(2)} s | ${(theirs / ours).toFixed(2)} |`);
      if (theirs / ours < MIN_RATE_RATIO) process.exitCode = 1;
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
} else {
  const folder = mkdtempSync(join(tmpdir(), 'loopchart-scan-'));
  console.log(`| Log | Peak memory at ${LARGE_MB} MB | CPU time | Cost of a byte, ${LARGE_MB} MB ÷ ${SMALL_MB} MB |`);
  console.log('|---|--:|--:|--:|');
  try {
    for (const [name, log] of logsNamed(process.argv[2])) {
      const small = await measure(folder, log, SMALL_MB);
      const large = await measure(folder, log, LARGE_MB);
      const ratio = large.seconds / LARGE_MB / (small.seconds / SMALL_MB);
      console.log(`| ${name} | ${large.memory.toFixed(0)} MB | ${large.seconds.toFixed(0)} s | ${ratio.toFixed(2)} |`);
      if (large.memory > MAX_MEMORY_MB || ratio > MAX_COST_RATIO) process.exitCode = 1;
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}
