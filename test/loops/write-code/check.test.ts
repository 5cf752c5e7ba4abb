import { spawn, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, it, onTestFinished, vi } from 'vitest';
import { runCheck } from '../../../loops/write-code/check.js';
import { folderWith } from '../shared/on-files.js';

const check = (command, more) =>
  runCheck({ command, folder: folderWith({}), timeoutSeconds: 30, signal: new AbortController().signal, ...more });

/** A killed process is a zombie until something collects it. */
const expectEnded = (pid) =>
  vi.waitFor(
    () => expect(spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).stdout.trim()).toMatch(/^Z|^$/),
    10_000,
  );

it('kills the whole group at the timeout', async () => {
  const result = await check("trap '' TERM; sleep 100 & echo $!; wait", { timeoutSeconds: 1 });
  expect(result).toMatchObject({
    passed: false,
    ending: 'was stopped after 1 s',
    output: expect.stringMatching(/^\d+$/),
  });
  await expectEnded(result.output);
});

it('leaves nothing running after a pass, and never waits for input', async () => {
  const result = await check('cat; sleep 100 & echo $!');
  expect(result).toMatchObject({ passed: true, output: expect.stringMatching(/^\d+$/) });
  await expectEnded(result.output);
});

it('kills the whole group on a cancel', async () => {
  const [folder, controller] = [folderWith({}), new AbortController()];
  const running = check('sleep 100 & echo $! > new; mv new pid; wait', { folder, signal: controller.signal });
  const pid = await vi.waitFor(() => readFileSync(join(folder, 'pid'), 'utf8').trim(), 10_000);
  controller.abort(new Error('cancelled'));
  await expect(running).rejects.toThrow('cancelled');
  await expectEnded(pid);
});

it('keeps the start and the end of a flood, without colours', async () => {
  const { output, ending } = await check("printf '\\033[31mfirst\\n'; seq 1 500000; exit 3");
  expect(output).toMatch(/^first\n1\n[\s\S]+lines left out[\s\S]+\n500000$/);
  expect([output.length < 6_100, ending]).toEqual([true, 'exited with code 3']);
});

it('passes on no key, whatever its name', async () => {
  onTestFinished(() => vi.unstubAllEnvs());
  for (const name of ['OPENAI_API_KEY', 'MY_LLM', 'DATABASE_URL']) vi.stubEnv(name, 'canary');
  const { output } = await check('env | grep -c canary; env | grep -c ^PATH=');
  expect(output).toBe('0\n1');
});

it.each([
  ['not ok 7 - rounds', '  expected: 3'],
  ['FAIL  test/a.test.ts > rounds', 'AssertionError: expected 2 to be 3'],
  ['____ test_rounds ____', 'E       assert 2 == 3'],
  ['--- FAIL: TestRounds (0.00s)', '    a_test.go:9: got 2'],
  ['src/a.ts(3,1): error TS2322: no', '  the cause'],
])('keeps %j from the middle of a noisy run', async (title, detail) => {
  const noise = Array.from(
    { length: 3_000 },
    (_, n) => `ok ${n} - handles an error\nlog: error ${n.toString(36)} was retried`,
  ).join('\n');
  const { output } = await check('cat out; exit 1', {
    folder: folderWith({ out: `${noise}\n${title}\n${detail}\n${noise}\n1 failed` }),
  });
  expect(output).toContain(`${title}\n${detail}`);
  expect(output).toMatch(/1 failed$/);
});

/** Starts a process in a session of its own, whose parent then ends. */
const daemon = `node -e "const c = require('child_process').spawn('sleep', ['100'], { detached: true, stdio: 'ignore' }); c.unref(); console.log('' + c.pid)"`;

it.each([daemon, `${daemon}; sleep 100`])('kills what has left its group: %s', async (command) => {
  const { output } = await check(command, { timeoutSeconds: 4 });
  expect(output).toMatch(/^\d+$/);
  await expectEnded(output);
});

it.each([
  ['SIGKILL', 60],
  ['SIGSTOP', 4],
])('ends when its owner gets %s', async (signal, timeoutSeconds) => {
  const folder = folderWith({});
  const outfile = join(folder, 'check.mjs');
  buildSync({ entryPoints: ['loops/write-code/check.ts'], bundle: true, format: 'esm', outfile, logLevel: 'error' });
  const request = { command: 'sleep 100 & echo $! > new; mv new pid; wait', folder, timeoutSeconds };
  const program = `import('./check.mjs').then(({ runCheck }) => runCheck({ ...${JSON.stringify(request)}, signal: new AbortController().signal }))`;
  const owner = spawn(process.execPath, ['-e', program], { cwd: folder });
  onTestFinished(() => owner.kill('SIGKILL'));
  const pid = await vi.waitFor(() => readFileSync(join(folder, 'pid'), 'utf8').trim(), 10_000);
  owner.kill(signal);
  await expectEnded(pid);
});

it.each([
  ['TAP', (name, error) => `not ok 1 - ${name}\n  ---\n  error: |-\n    ${error}\n  stack: |-`],
  ['vitest', (name, error) => ` FAIL  a.test.ts > ${name}\n${error}\n ❯ a.test.ts:3:9`],
  ['pytest', (name, error) => `____ ${name} ____\n\n    def ${name}():\n>       run()\nE       ${error}`],
  ['Go', (name, error) => `--- FAIL: ${name} (0.00s)\n    a_test.go:9: ${error.replace(/^\w+: /, '')}`],
  ['a compiler', (name, error) => `src/${name}.c:3:1: error: ${error.replace(/^\w+: /, '')}`],
])('shows one failure of each kind before more of one, from %s', async (_, print) => {
  const kinds = ['TypeError: price is not a function', 'TypeError: cart has no items', 'RangeError: too deep'];
  const frames = '\n    at run (lib/a-long-path/that-takes-room/index.js)'.repeat(12);
  const failures = kinds.flatMap((error, kind) =>
    Array.from({ length: 60 }, (_, n) => print(`test_${'abc'[kind]}${(n + 370).toString(36)}`, error) + frames),
  );
  const out = [...failures, 'done\n'.repeat(30)].join('\n');
  const { output } = await check('cat out; exit 1', { folder: folderWith({ out }) });
  for (const kind of kinds) expect(output).toContain(kind.replace(/^\w+: /, ''));
});
