import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { expectOneLineError, never, project, sampleLog, serve, until } from './harness.js';

const KEY = 'secret-0123456789-abcdef';

describe('run', () => {
  it('prints only the answer on stdout, and progress on stderr', async () => {
    const server = await serve([{ action: 'count', thought: 'One more.' }, { answer: 'Counted.' }]);
    const { code, stdout, stderr } = await project().cli(['run', './shop.mjs', 'count', 'once', ...server.flags]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'Counted.\n' });
    expect(stderr).toContain(`test-model at ${new URL(server.baseURL).host}`);
    expect(stderr).toMatch(
      / {2}1 count\n {4}One more\.\n {2}2 directly_answer\n✓ Completed · 2 turns · [\d,]+ tokens in/,
    );
    expect(server.prompts[0]).toContain('count once');
    expect(server.requests[0]?.headers.authorization).toBeUndefined();
    server.assertDone();
  });

  it('prints the result alone with --json, whatever the loop logs', async () => {
    const server = await serve(
      [{ action: 'say', params: { text: 'noise' } }, { action: 'count' }, { answer: 'Done.' }],
      {
        forge: { reflect: { advice: 'Count.' } },
      },
    );
    const { stdout } = await project().cli(['run', './shop.mjs', 'go', '--json', ...server.flags]);
    expect(JSON.parse(stdout)).toMatchObject({
      status: 'completed',
      answer: 'Done.',
      vars: { count: 1 },
      iterations: 3,
    });
  });

  it('runs a lone module, with nothing installed beside it', async () => {
    const { stdout } = await project({ installed: false }).cli(['run', './echo.mjs', 'hi', '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ status: 'completed', output: { input: 'hi' } });
  });

  it('sends nothing without a model, and says that no LLM was used', async () => {
    const server = await serve();
    const { code, stdout, stderr } = await project().cli(['run', 'log_analyze', '--file', sampleLog], {
      env: { OPENAI_BASE_URL: server.baseURL, OPENAI_API_KEY: KEY },
    });
    expect(code).toBe(0);
    expect(stdout).toContain('Brute force');
    expect(stderr).toContain('no LLM was used');
    expect(stderr).not.toContain('createRuntime');
    expect(server.connections).toBe(0);
    expect(readFileSync(/Saved (.*)/.exec(stderr)?.[1] ?? '', 'utf8')).toContain(`${stdout.trim()}\n\n## The log`);
  });

  it('says how to set a model', async () => {
    const { code, stdout, stderr } = await project().cli(['run', './shop.mjs', 'hi', '--json']);
    expect(code).toBe(1);
    expect(stderr).toMatch(/--model .*LOOPCHART_MODEL/);
    expect(stdout + stderr).not.toContain('createRuntime');
  });

  it('takes the model, server and key from the environment, and each tier from its flag', async () => {
    const server = await serve([{ action: 'count' }], { forge: { summarize_run: { summary: 'Got to one.' } } });
    const { code, stdout, stderr } = await project().cli(
      ['run', './shop.mjs', 'go', '--quality-model', 'big', '--max-iterations', '1', '--protocol', 'tools'],
      { env: { LOOPCHART_MODEL: 'usual', OPENAI_BASE_URL: server.baseURL, OPENAI_API_KEY: KEY } },
    );
    expect(code).toBe(1);
    expect(stdout).toContain('Got to one.');
    expect(stderr).toContain('Failed (max_iterations)');
    expect(server.requests.map(({ body }) => body.model)).toEqual(['usual', 'big']);
    expect(server.requests[0]).toMatchObject({
      headers: { authorization: `Bearer ${KEY}` },
      body: { tools: expect.any(Array) },
    });
  });

  it('keeps the key out of output, records and debug files, also when the server quotes it', async () => {
    const server = await serve([{ status: 401, body: JSON.stringify({ error: { message: `Bad key ${KEY}` } }) }]);
    const { cli, files, runs } = project();
    const ran = await cli(['run', './shop.mjs', 'hi', '--json', ...server.flags], {
      env: { OPENAI_API_KEY: KEY, LOOPCHART_DEBUG: '1' },
    });
    expect(ran.code).toBe(1);
    expect(ran.stderr).toContain('Bad key');
    expect(server.requests[0]?.headers.authorization).toBe(`Bearer ${KEY}`);
    expect(files().some((file) => file.includes('/debug/') && file.endsWith('.md'))).toBe(true);
    const exported = await cli(['export', (await runs())[0].id]);
    expect(exported.stdout).toContain('Bad key');
    const everything = [
      ran.stdout,
      ran.stderr,
      exported.stdout,
      ...files().map((file) => readFileSync(file, 'latin1')),
    ];
    expect(everything.join()).not.toContain(KEY);
  });

  it('indents children', async () => {
    const server = await serve([
      { action: 'delegate', params: { orders: ['A'] } },
      { answer: 'Sent.' },
      { answer: 'Done.' },
    ]);
    const { stdout, stderr } = await project().cli(['run', './shop.mjs', 'go', ...server.flags]);
    expect(stderr).toContain('    ╭ clerk  A\n    │  1 directly_answer\n    ╰ clerk completed\n');
    expect(stdout).toBe('Done.\n');
  });

  it('lets no text reach the terminal as an escape sequence', async () => {
    const text = 'a\x1b]0;title\x07\x1b[2J\x9b31m\rb\u202e';
    const turns = [
      { action: 'say', params: { text }, thought: text },
      { action: 'refund', params: { order: text } },
      { answer: text },
    ];
    const server = await serve(turns, { forge: { reflect: { advice: text } } });
    const { cli, runs } = project();
    const outputs = [await cli(['run', './shop.mjs', text, '--thread', text, ...server.flags])];
    const [{ id }] = await runs();
    outputs.push(await cli(['show', id]), await cli(['respond', id, '--deny', '--reason', text]));
    for (const args of [['show', id], ['show', id, '--json'], ['runs'], ['export', id], ['show', text], [text]])
      outputs.push(await cli(args));
    for (const { stdout, stderr } of outputs) {
      expect(stdout + stderr).toContain('\\u001b');
      expect(stdout + stderr).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
    }
    expect(JSON.parse((await cli(['resume', id, '--json'])).stdout).answer).toBe(text);
  });

  it('writes a long answer whole, and exits though the loop left a timer', async () => {
    const { stdout, code } = await project().shell('loopchart run ./echo.mjs#long --no-store | (sleep 1; cat)');
    expect(code).toBe(0);
    expect(stdout.length).toBe(3_300_004);
  });

  it('ignores a closed pipe, but not a full disk', async () => {
    const { shell } = project();
    const piped = await shell('set -o pipefail; loopchart run ./echo.mjs#long --no-store | head -1');
    expect(piped).toMatchObject({ code: 0, stdout: '0123456789\n' });
    expect(piped.stderr).not.toContain('EPIPE');
    if (!existsSync('/dev/full')) return;
    expect(await shell('loopchart list > /dev/full')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('ENOSPC'),
    });
  });

  it.each(['SIGINT', 'SIGTERM'] as const)('cancels through finalize on %s', async (signal) => {
    const server = await serve([never]);
    const { start, effects, runs } = project();
    const { child, done } = start(['run', './shop.mjs', 'go', '--json', ...server.flags]);
    await until(() => expect(server.requests).toHaveLength(1));
    child.kill(signal);
    const { code, stdout } = await done;
    expect([code, JSON.parse(stdout).status, effects()]).toEqual([130, 'cancelled', 'finalized\n']);
    expect(await runs()).toMatchObject([{ status: 'cancelled' }]);
  });

  it('quits on a second Ctrl-C', async () => {
    const server = await serve([never]);
    const { start, runs } = project();
    const { child, done, shows } = start(['run', './shop.mjs', 'go', ...server.flags], { env: { SLOW_FINALIZE: '1' } });
    await until(() => expect(server.requests).toHaveLength(1));
    child.kill('SIGINT');
    await shows('finalizing');
    const again = setInterval(() => child.kill('SIGINT'), 200);
    expect((await done.finally(() => clearInterval(again))).code).toBe(130);
    expect(await runs()).toMatchObject([{ status: 'interrupted' }]);
  });

  it('records in a private folder that git ignores, or nowhere', async () => {
    const { cli, shell, dir } = project();
    await cli(['run', 'log_analyze', '-f', sampleLog, '--no-store']);
    await cli(['runs']);
    expect(existsSync(join(dir, '.loopchart'))).toBe(false);
    const { stdout } = await shell(`git init -q; mkdir .loopchart; loopchart run ./echo.mjs >&2; git status --short`);
    expect(stdout).toContain('echo.mjs');
    expect(stdout).not.toContain('.loopchart');
    expect(statSync(join(dir, '.loopchart')).mode & 0o777).toBe(0o700);
  });

  it.each([
    [['nope'], /There is no loop "nope"\. Use default, .*log_analyze/],
    [[], "missing required argument 'loop'"],
    [['./missing.js'], 'no such file'],
    [['./none.mjs'], 'exports no loop'],
    [['./two.mjs'], /several loops.*two\.mjs#long/],
    [['./broken.mjs'], /Cannot load .*broken\.mjs: Boom/],
    [['log_analyze', '--file', 'missing.log'], 'Cannot read missing.log: no such file'],
    [['log_analyze', '--modle', 'x'], /unknown option '--modle'.*--model/],
    [['log_analyze', '--max-iterations', '0'], 'whole number'],
    [['log_analyze', '--model', 'm', '--base-url', ''], 'empty'],
    [['log_analyze', '--model', 'm', '--base-url', '127.0.0.1:1'], 'The base URL must start with http'],
    [['log_analyze', '--model', 'm', '--base-url', 'http://me:pw@127.0.0.1:1'], /^(?!.*pw@).*OPENAI_API_KEY/],
    [['log_analyze', '--thread', 't', '--no-store'], 'exclude each other'],
    [['log_analyze', '--store', 'none.mjs/runs'], 'Cannot record runs'],
  ])('refuses %j in one line', async (args, message) => {
    const { cli, dir } = project();
    writeFileSync(join(dir, 'none.mjs'), 'export const x = 1;');
    writeFileSync(join(dir, 'two.mjs'), "export { long, strict } from './echo.mjs';");
    writeFileSync(join(dir, 'broken.mjs'), "throw new Error('Boom');");
    expectOneLineError(await cli(['run', ...args]), message);
    expect(existsSync(join(dir, '.loopchart'))).toBe(false);
  });
});

it("says a failure's cause once on a terminal, and on standard error when the answer goes elsewhere", async () => {
  const { terminal, cli } = project();
  const { stdout } = await terminal('loopchart run write_code --no-store').done;
  expect(stdout).toContain('Failed');
  expect(stdout.match(/Nothing was written/g)).toHaveLength(1);
  expect((await cli(['run', 'write_code', '--no-store'])).stderr).toContain('Nothing was written');
});

it('says why a child failed, though its parent goes on', async () => {
  const server = await serve([{ answer: 'Hi.' }], {
    forge: { route_request: { status: 404, body: 'No such model.' } },
  });
  const { stderr, code } = await project().cli(['run', 'default', 'hello', ...server.flags]);
  expect(stderr).toMatch(/│ +✗ .*\n +╰ intent failed/);
  expect(code).toBe(0);
});

it('takes a missing folder of skills as bad usage', async () => {
  expectOneLineError(await project().cli(['run', 'default', 'hello', '--skills', 'gone']), "gone can't be read");
});
