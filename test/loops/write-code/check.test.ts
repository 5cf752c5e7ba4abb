import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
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
  expect(output).toMatch(/^first\n1\n[\s\S]+characters cut[\s\S]+\n500000$/);
  expect([output.length < 4_100, ending]).toEqual([true, 'exited with code 3']);
});

it('passes on no key, whatever its name', async () => {
  onTestFinished(() => vi.unstubAllEnvs());
  for (const name of ['OPENAI_API_KEY', 'MY_LLM', 'DATABASE_URL']) vi.stubEnv(name, 'canary');
  const { output } = await check('env | grep -c canary; env | grep -c ^PATH=');
  expect(output).toBe('0\n1');
});
