/**
 * The program that runs a check, in a Node process of its own, so that the check ends on time whatever becomes of the
 * run's process. It stops the check when its standard input closes, as that does on a cancel and when the owner dies.
 * Its arguments are the command, the timeout in milliseconds and a token, and it reports on descriptor 3.
 *
 * A process can leave the check's group, and its parent can end. So Linux's later processes, and macOS's, are also
 * searched for the token, which each inherits in its environment.
 */
export const SUPERVISOR = String.raw`
const { spawn, spawnSync } = require('node:child_process');
const { readdirSync, readFileSync, writeSync } = require('node:fs');
const [command, timeoutMs, token] = process.argv.slice(1);
const attempt = (work) => { try { return work(); } catch {} };
const isWindows = process.platform === 'win32';
const env = { ...process.env, LOOPCHART_CHECK: token };
const check = spawn(command, { shell: true, env, detached: !isWindows, stdio: ['ignore', 'inherit', 'inherit'] });

function processes() {
  if (process.platform !== 'linux') {
    const listing = spawnSync('ps', ['-AEww', '-o', 'pid=,ppid=,command='], { encoding: 'utf8', maxBuffer: 1e8 }).stdout ?? '';
    return listing.split('\n').map((line) => [...line.trim().split(/\s+/, 2).map(Number), line.includes('LOOPCHART_CHECK=' + token)]);
  }
  const read = (pid, file) => attempt(() => readFileSync('/proc/' + pid + '/' + file, 'latin1')) ?? '';
  const statOf = (pid) => read(pid, 'stat').replace(/^.*\) /s, '').split(' ');
  const began = Number(statOf('self')[19]);
  return readdirSync('/proc').filter(Number).flatMap((pid) => {
    const stat = statOf(pid);
    return Number(stat[19]) >= began ? [[Number(pid), Number(stat[1]), read(pid, 'environ').includes(token)]] : [];
  });
}

function killAll() {
  if (isWindows) return void spawnSync('taskkill', ['/pid', String(check.pid), '/t', '/f']);
  // Each is stopped first, so that it starts no other while the rest are found.
  attempt(() => process.kill(-check.pid, 'SIGSTOP'));
  const found = new Set(check.exitCode === null && check.signalCode === null ? [check.pid] : []);
  for (let size = -1; size < found.size; ) {
    size = found.size;
    for (const [pid, parent, hasToken] of attempt(processes) ?? []) {
      if (found.has(pid) || !(hasToken || found.has(parent))) continue;
      found.add(pid);
      attempt(() => process.kill(pid, 'SIGSTOP'));
    }
  }
  for (const pid of [-check.pid, ...found]) attempt(() => process.kill(pid, 'SIGKILL'));
}

function end(report) {
  if (check.pid) killAll();
  attempt(() => writeSync(3, JSON.stringify(report)));
  process.exit();
}

check.on('exit', (code, signal) => end({ code, signal })).on('error', ({ message }) => end({ error: message }));
setTimeout(() => end({ timedOut: true }), Number(timeoutMs));
process.stdin.on('close', () => end({})).on('error', () => {}).resume();
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => end({ signal }));
`;
