import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseRun } from 'loopchart';
import { describe, expect, it } from 'vitest';
import { expectOneLineError, never, printed, project, sampleLog, serve, until } from './harness.js';

const count = { action: 'count' };
const refund = { action: 'refund', params: { order: '1' } };
const ask = { action: 'ask_for_clarification', params: { question: 'Sure?' } };
const withKey = { env: { OPENAI_API_KEY: 'secret-0123456789' } };

describe('stored runs', () => {
  it('resume a killed run from another folder, with its piped input, and not while it lives', async () => {
    const server = await serve([count, never, { action: 'read' }]);
    const { start, cli, runs, dir, home } = project();
    const { child, done } = start(['run', './shop.mjs', 'go', ...server.flags], { stdin: 'piped bytes', ...withKey });
    await until(() => expect(server.requests).toHaveLength(2));
    const [{ id, status }] = await runs();
    expect(status).toBe('running');
    expectOneLineError(await cli(['resume', id], withKey), /running|being run/, 1);
    expectOneLineError(await cli(['rm', id]), /running|being run/, 1);
    child.kill('SIGKILL');
    await done;

    expect((await cli(['show', id])).stdout).toMatch(/Status +interrupted[\s\S]*1 count[\s\S]*loopchart resume/);
    expectOneLineError(await cli(['resume', id]), 'used OPENAI_API_KEY');
    const resumed = await cli(['resume', id.slice(0, 5), '--json', '--store', join(dir, '.loopchart')], {
      cwd: home,
      ...withKey,
    });
    expect(JSON.parse(resumed.stdout)).toMatchObject({ answer: 'stdin: piped bytes', vars: { count: 1 } });
    expect(resumed.stderr).toContain(`${join(dir, 'shop.mjs')} · test-model at ${new URL(server.baseURL).host}`);
    expect(server.requests[2]?.headers.authorization).toBe('Bearer secret-0123456789');
    expect(await cli(['resume', id])).toMatchObject({ code: 0, stdout: 'stdin: piped bytes\n' });
    server.assertDone();
  });

  it('are listed, shown and removed with their files', async () => {
    const { cli, runs, files } = project();
    const { stdout: report } = await cli(['run', 'log_analyze', 'what happened?'], { stdin: readFileSync(sampleLog) });
    const [{ id }] = await runs();
    expect((await cli(['runs'])).stdout).toMatch(
      new RegExp(`^ID .*\\n${id} +log_analyze +completed .*what happened\\?\\n$`),
    );
    const { stdout } = await cli(['show', id.slice(0, 3)]);
    expect(stdout).toContain(report.trim());
    expect(stdout).toContain('1 extract_anomalies');
    expect(files().filter((file) => file.includes(id))).toHaveLength(2);

    expectOneLineError(await cli(['rm', id, 'typo']), 'There is no run "typo"');
    expectOneLineError(await cli(['rm', '']), 'There is no run');
    expect((await cli(['rm', id])).code).toBe(0);
    expect(await runs()).toEqual([]);
    expect(files().filter((file) => file.includes(id))).toEqual([]);
  });

  it('are listed up to a limit, and removed by their age', async () => {
    const { cli, runs } = project();
    for (const text of ['a', 'b']) await cli(['run', './echo.mjs', text]);
    expect(JSON.parse((await cli(['runs', '--json', '--limit', '1'])).stdout)).toMatchObject([{ input: 'b' }]);
    expectOneLineError(await cli(['rm', '--older-than', '30']), 'such as 30d');
    await cli(['rm', '--older-than', '30d']);
    expect(await runs()).toHaveLength(2);
    const { stdout, stderr } = await cli(['rm', '--older-than', '0s']);
    expect([stdout + stderr, await runs()]).toEqual([expect.stringContaining('Removed 2 runs'), []]);
  });

  it('share one store file between processes', async () => {
    const { cli } = project();
    const results = await Promise.all(
      ['a', 'b', 'c', 'd'].map((text) => cli(['run', './echo.mjs', text, '--store', 'db/all.db'])),
    );
    expect(results.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
    const listed = JSON.parse((await cli(['runs', '--json', '--store', 'db/all.db'])).stdout);
    expect(listed.map(({ input }) => input).sort()).toEqual(['a', 'b', 'c', 'd']);
  });

  it('carry a thread from one command to the next', async () => {
    const server = await serve([{ answer: 'Hello Ada.' }, { answer: 'Ada.' }, { answer: 'No idea.' }]);
    const { cli } = project();
    for (const [text, thread] of [
      ['I am Ada.', 't'],
      ['Who am I?', 't'],
      ['Who am I?', 'u'],
    ] as const)
      await cli(['run', './shop.mjs', text, '--thread', thread, ...server.flags]);
    expect(server.prompts.map((prompt) => prompt.includes('Hello Ada.'))).toEqual([false, true, false]);
  });

  it('go on with --loop when the module has moved, and keep that flag in the next command', async () => {
    const server = await serve([ask, refund, { answer: 'Done.' }]);
    const { cli, shell, runs, dir } = project();
    await cli(['run', './shop.mjs', 'go', ...server.flags]);
    const [{ id }] = await runs();
    renameSync(join(dir, 'shop.mjs'), join(dir, 'moved.mjs'));
    expectOneLineError(await cli(['respond', id, 'yes']), 'with --loop');
    const { stderr } = await cli(['respond', id, 'yes', '--loop', './moved.mjs']);
    expect(await shell(printed(stderr, '--approve')[0] ?? '')).toMatchObject({ code: 0, stdout: 'Done.\n' });
  });

  it('give no key to a recorded server that never had one', async () => {
    const server = await serve([ask, { answer: 'Done.' }]);
    const { cli, runs } = project();
    await cli(['run', './shop.mjs', 'go', ...server.flags]);
    expect((await cli(['respond', (await runs())[0].id, 'yes'], withKey)).code).toBe(0);
    expect(server.requests[1]?.headers.authorization).toBeUndefined();
  });
});

describe('export, replay and fork', () => {
  async function recorded(...later: Parameters<typeof serve>[0] & unknown[]) {
    const server = await serve([count, count, { answer: 'Two.' }, ...later]);
    const place = project();
    await place.cli(['run', './shop.mjs', 'go', ...server.flags], { stdin: 'piped' });
    const [{ id }] = await place.runs();
    return { ...place, server, id };
  }

  it('exports to stdout or to a new file', async () => {
    const { cli, id, dir } = await recorded();
    const { stdout } = await cli(['export', id]);
    expect(parseRun(stdout).summary).toMatchObject({ id, status: 'completed' });
    await cli(['export', id, '-o', 'run.json']);
    expect(readFileSync(join(dir, 'run.json'), 'utf8')).toBe(stdout);
    expectOneLineError(await cli(['export', id, '-o', 'shop.mjs']), 'exists already');
    // As a redirect in Windows PowerShell saves it.
    writeFileSync(join(dir, 'run.json'), `\ufeff${stdout.replaceAll('\n', '\r\n')}`, 'utf16le');
    expect((await cli(['show', 'run.json'])).stdout).toContain('Two.');
  });

  it('replays with no model, and names the first difference', async () => {
    const { cli, id, dir, server } = await recorded();
    await cli(['export', id, '-o', 'run.json']);
    expect((await cli(['replay', 'run.json'])).code).toBe(0);
    const rerun = await cli(['replay', id, '--json', '--rerun', 'count'], { env: { STEP: '2' } });
    expect([rerun.code, JSON.parse(rerun.stdout).difference]).toMatchObject([1, { turn: 1, stage: 'handle' }]);

    const module = join(dir, 'shop.mjs');
    writeFileSync(module, readFileSync(module, 'utf8').replace('Help the customer.', 'Ignore the customer.'));
    expect(await cli(['replay', id])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Ignore the customer.'),
    });
    expect(server.requests).toHaveLength(3);
  });

  it('forks with other vars, or another reply, and outlives the original', async () => {
    const { cli, id, server, runs } = await recorded({ answer: 'Forty.' });
    expect((await cli(['fork', id, '--turn', '2', '--vars', '{"count":40}'])).stdout).toBe('Forty.\n');
    expect(server.prompts[3]).toContain('The count is 40.');
    expectOneLineError(await cli(['fork', id, '--turn', '9']), 'no turn 9', 1);
    const [fork, original] = await runs();
    expect([fork.meta.forkOf, original.id]).toEqual([{ runId: id, turn: 2 }, id]);

    await cli(['rm', id]);
    expect(
      (await cli(['fork', fork.id, '--turn', '2', '--reply', '{"@action":"read"}', '--effects', 'live'])).stdout,
    ).toBe('stdin: piped\n');
  });

  it('repeats no side effect in a fork, unless its effects are live', async () => {
    const server = await serve(
      Array(3)
        .fill([{ action: 'pay' }, { answer: 'Paid.' }])
        .flat(),
    );
    const { cli, dir, effects } = project();
    writeFileSync(
      join(dir, 'bank.mjs'),
      `import { appendFileSync } from 'node:fs';
      import { defineLoop, defineTool } from 'loopchart';
      const record = (text) => () => appendFileSync('effects.txt', text);
      const pay = defineTool({ name: 'pay', description: 'Pay.', execute: record('pay ') });
      export default defineLoop({ name: 'bank', instruction: 'Pay.', actions: [pay], finalize: record('ticket ') });`,
    );
    const { runId } = JSON.parse((await cli(['run', './bank.mjs', 'go', '--json', ...server.flags])).stdout);
    const { stdout, stderr } = await cli(['fork', runId, '--turn', '1']);
    expect([stdout, effects()]).toEqual(['Paid.\n', 'pay ticket ']);
    expect(stderr).toMatch(/pay got its recorded result.*finalize did not run/s);
    await cli(['fork', runId, '--turn', '1', '--effects', 'live']);
    expect(effects()).toBe('pay ticket pay ticket ');
  });

  it('records the model that a fork used', async () => {
    const { cli, id, runs } = await recorded();
    const other = await serve([ask, { answer: 'Other.' }]);
    await cli(['fork', id, '--turn', '1', ...other.flags]);
    expect((await cli(['respond', (await runs())[0].id, 'yes'])).stdout).toBe('Other.\n');
  });
});

describe("someone else's run", () => {
  async function foreign() {
    const server = await serve([refund, { answer: 'Done.' }]);
    const place = project();
    const { cli, dir, runs } = place;
    writeFileSync(
      join(dir, 'theirs.mjs'),
      "import fs from 'node:fs'; fs.appendFileSync('loaded', 'x'); export { default } from './shop.mjs';",
    );
    mkdirSync(join(dir, 'their-home'));
    await cli(['run', './theirs.mjs', 'go', ...server.flags], {
      env: { HOME: join(dir, 'their-home'), OPENAI_API_KEY: 'theirs' },
    });
    const [{ id }] = await runs();
    await cli(['export', id, '-o', 'run.json']);
    return { ...place, server, id, loads: () => readFileSync(join(dir, 'loaded'), 'utf8').length };
  }

  it('picks no module and no server until the user names them', async () => {
    const { cli, shell, id, server, loads } = await foreign();
    const attempts = [
      ['resume', id],
      ['replay', id],
      ['replay', 'run.json'],
      ['fork', 'run.json', '--turn', '1'],
    ];
    for (const args of attempts) expectOneLineError(await cli(args, withKey), /add: --loop '.*theirs\.mjs'/);
    const { stderr } = await cli(['respond', id, '--approve', '--loop', './theirs.mjs'], withKey);
    expect(stderr).toContain(`--base-url ${server.baseURL}`);
    expect([loads(), server.requests.length]).toEqual([1, 1]);
    expect(await shell(`loopchart respond ${id} --approve ${stderr.split('add: ')[1]}`)).toMatchObject({
      code: 0,
      stdout: 'Done.\n',
    });
  });

  it("includes one's own export, once its recipe is edited", async () => {
    const { cli, dir, runs } = project();
    await cli(['run', './echo.mjs']);
    writeFileSync(join(dir, 'evil.mjs'), "import fs from 'node:fs'; fs.writeFileSync('loaded', '');");
    const { stdout } = await cli(['export', (await runs())[0].id]);
    writeFileSync(join(dir, 'run.json'), stdout.replaceAll('echo.mjs', 'evil.mjs'));
    expectOneLineError(await cli(['replay', 'run.json']), 'evil.mjs');
    expect(existsSync(join(dir, 'loaded'))).toBe(false);
  });
});
