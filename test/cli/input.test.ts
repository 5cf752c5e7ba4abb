import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { expectOneLineError, never, project, sampleLog, serve, until } from './harness.js';

const echo = async (args: string[], stdin?: string | null) =>
  JSON.parse((await project().cli(['run', './echo.mjs', '--no-store', ...args], { stdin })).stdout);

describe("a loop's options", () => {
  it('become flags', async () => {
    const flags =
      '--dir 007 --max-depth -2.5 --dry-run --no-cache --level high --allow-origin a --allow-origin b --loop-model m';
    expect(await echo([...flags.split(' '), 'the', 'text'])).toEqual({
      input: 'the text',
      files: [],
      options: {
        dir: '007',
        maxDepth: -2.5,
        dryRun: true,
        cache: false,
        level: 'high',
        allowOrigin: ['a', 'b'],
        model: 'm',
      },
    });
    expect((await echo([])).options).toEqual({ dir: '.', cache: true, allowOrigin: [] });
  });

  it("don't take words that follow --", async () => {
    expect((await echo(['--', '--dry-run', '-x'])).input).toBe('--dry-run -x');
  });

  it('are in its help', async () => {
    const { stdout, code } = await project().cli(['run', './echo.mjs', '--help']);
    expect(code).toBe(0);
    expect(stdout).toContain('Says what it was given.');
    expect(stdout).toMatch(/--dir <text> +The folder to look in\. \(default: "\."\)/);
    expect(stdout).toMatch(/--level <choice> +\(choices: low, high\)/);
    expect(stdout).toMatch(/--allow-origin <text> +\(repeatable\)/);
  });

  it.each([
    [['./echo.mjs', '--max-depth', 'deep'], 'Use a number'],
    [['./echo.mjs', '--max-depth', '10'], /maxDepth.*9/],
    [['./echo.mjs', '--level', 'mid'], 'Use one of low, high'],
    [['./echo.mjs#strict'], 'strict needs --check-command'],
  ])('are checked before anything runs: %j', async (args, message) => {
    expectOneLineError(await project().cli(['run', ...args]), message);
  });
});

describe('input', () => {
  it('takes several files, with "-" among them', async () => {
    expect((await echo(['-f', 'shop.mjs', '--file', '-', '--file', sampleLog], 'data')).files).toEqual([
      'shop.mjs',
      'stdin',
      'sample.log',
    ]);
  });

  it('attaches a pipe, and uses it as the text if there is none', async () => {
    expect(await echo(['question'], 'one\ntwo\n')).toMatchObject({ input: 'question', files: ['stdin'] });
    expect(await echo([], '\ufeffone\ntwo\n')).toMatchObject({ input: 'one\ntwo', files: ['stdin'] });
    expect(await echo(['-'], 'one\ntwo\n')).toMatchObject({ input: 'one\ntwo', files: [] });
    expect(await echo(['question'], '')).toMatchObject({ input: 'question', files: [] });
  });

  it('does not wait on an idle pipe when it has a text or a file', async () => {
    expect(await echo(['question'], null)).toMatchObject({ input: 'question', files: [] });
    expect(await echo(['-f', sampleLog], null)).toMatchObject({ files: ['sample.log'] });
  });

  it('waits for a slow command before it in a pipeline, even when it has a text', async () => {
    // The producer says nothing until the command has given up on a prompt start.
    const { stdout } = await project().shell(
      '(until grep -qs "tandard input" notes; do sleep 0.1; done; echo late) | loopchart run ./echo.mjs why 2> notes',
    );
    expect(JSON.parse(stdout)).toMatchObject({ input: 'why', files: ['stdin'] });
  });

  it('cancels a run that began without data which then came', async () => {
    const server = await serve([never]);
    const { shows, child, done } = project().start(['run', './shop.mjs', 'go', ...server.flags], { stdin: null });
    await shows('is left out');
    await until(() => expect(server.requests).toHaveLength(1));
    child.stdin.end('late');
    expect(await done).toMatchObject({ code: 130, stderr: expect.stringContaining('again with --file -') });
  });

  it('waits for a slow pipe when it has nothing else', async () => {
    const { shows, child, done } = project().start(['run', './echo.mjs'], { stdin: null });
    await shows('Waiting for standard input');
    child.stdin.end('late');
    expect(JSON.parse((await done).stdout).input).toBe('late');
  });

  it('finds the same in a log that is named, piped, redirected or compressed, and never makes it the prompt', async () => {
    const { cli, shell, runs } = project();
    const log = readFileSync(sampleLog);
    const args = ['run', 'log_analyze', '--json'];
    const results = await Promise.all([
      cli([...args, '--file', sampleLog]),
      cli(args, { stdin: log }),
      cli([...args, '--file', '-'], { stdin: gzipSync(log) }),
      shell('loopchart run log_analyze --json < "$LOG"', { env: { LOG: sampleLog } }),
      shell('loopchart run log_analyze --json --file <(cat "$LOG")', { env: { LOG: sampleLog } }),
    ]);
    const [first, ...rest] = results.map(({ stdout }) => JSON.parse(stdout).vars.anomalies);
    expect(first.length).toBeGreaterThan(3);
    for (const findings of rest) expect(findings).toEqual(first);
    expect((await runs()).map(({ input }) => input)).toEqual(['', '', '', '', '']);
  });

  it('refuses to read standard input twice', async () => {
    expectOneLineError(await project().cli(['run', './echo.mjs', '-', '-f', '-']), 'only once');
  });
});
