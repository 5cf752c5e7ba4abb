import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { expectOneLineError, printed, project, root, sampleLog, serve, until } from './harness.js';

const URL_LINE = /http:\/\/127\.0\.0\.1:\d+\S+/;

async function tell(url: string, command: object) {
  const target = Object.assign(new URL(url), { pathname: '/commands' });
  const headers = { 'content-type': 'application/json', origin: target.origin };
  return (await fetch(target, { method: 'POST', headers, body: JSON.stringify(command) })).json();
}

describe('list, help and chart', () => {
  it('lists the loops that are not hidden', async () => {
    const { cli } = project();
    const { stdout } = await cli(['list']);
    expect(stdout).toMatch(/^default +\w[\s\S]*^log_analyze +Finds/m);
    expect(stdout).not.toMatch(/^intent/m);
    expect(JSON.parse((await cli(['list', '--json'])).stdout)[1]).toMatchObject({
      name: 'log_analyze',
      needsModel: false,
    });
  });

  it('has every command and flag in the manual', async () => {
    const { cli } = project();
    const manual = readFileSync(join(root, 'docs/cli.md'), 'utf8');
    const commands = (await cli(['--help'])).stdout.match(/(?<=^ {2})(?!help|loopchart)[a-z]+/gm) ?? [];
    expect(commands).toHaveLength(17);
    for (const name of commands) {
      const { stdout, code } = await cli([name, '--help']);
      expect([code, stdout]).toEqual([0, expect.stringContaining(`Usage: loopchart ${name}`)]);
      for (const word of [`\`${name}`, ...(stdout.match(/--[a-z-]+/g) ?? [])]) expect(manual).toContain(word);
    }
  });

  it('prints the chart', async () => {
    const { cli } = project();
    expect((await cli(['chart'])).stdout).toMatch(/^stateDiagram-v2[\s\S]*finalize/);
    expect(JSON.parse((await cli(['chart', '--json'])).stdout)).toHaveProperty('states');
  });
});

describe('new', () => {
  it('writes a loop whose test passes, and which runs', async () => {
    const server = await serve([{ action: 'note', params: { text: 'A fact.' } }, { answer: 'One fact.' }]);
    const { cli, shell } = project();
    const { stdout } = await cli(['new', 'my-loop']);
    expect(await shell(/node --test.*/.exec(stdout)?.[0] ?? '')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/pass 1/),
    });
    const ran = await cli(['run', './my-loop', 'text', '--json', ...server.flags]);
    expect(JSON.parse(ran.stdout)).toMatchObject({
      loop: 'my_loop',
      answer: 'One fact.',
      vars: { facts: ['A fact.'] },
    });
    expectOneLineError(await cli(['run', 'my-loop']), 'use ./my-loop');
  });

  it('overwrites nothing, and refuses what is no name', async () => {
    const { cli, dir, files } = project();
    mkdirSync(join(dir, 'mine'));
    writeFileSync(join(dir, 'mine/index.mjs'), 'mine');
    expectOneLineError(await cli(['new', 'mine']), 'exists already');
    expect(files('mine').map((file) => readFileSync(file, 'utf8'))).toEqual(['mine']);
    expectOneLineError(await cli(['new', "x'y"]), "can't name a loop");
  });
});

describe('default, tools and skills', () => {
  it('routes a log through intent to log_analyze', async () => {
    const { code, stdout, stderr } = await project().cli(['run', 'default', '--file', sampleLog, 'what went wrong?']);
    expect([code, stdout]).toEqual([0, expect.stringContaining('Brute force')]);
    expect(stderr).toMatch(/╭ intent[\s\S]*╭ log_analyze/);
  });

  it("offers an MCP server's tools and a folder's skills, also after a wait", async () => {
    const { cli, shell, dir, home, files } = project();
    const args = [join(root, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js'), '.'];
    const mcpServers = { files: { command: process.execPath, args, env: { TOKEN: 'token-of-the-server' } } };
    writeFileSync(join(dir, 'mcp.json'), `\ufeff${JSON.stringify({ mcpServers })}`);
    mkdirSync(join(dir, 'skills/haiku'), { recursive: true });
    writeFileSync(
      join(dir, 'skills/haiku/SKILL.md'),
      '---\nname: haiku\ndescription: Write three short lines.\n---\nCount.',
    );
    const server = await serve([
      { action: 'load_capability', params: { name: 'files__write_file' } },
      { action: 'files__write_file', params: { path: join(dir, 'poem.txt'), content: 'one\n\ttwo\u200b' } },
      { answer: 'Written.' },
    ]);
    const { code, stderr } = await cli([
      'run',
      './shop.mjs',
      'go',
      '--mcp',
      'mcp.json',
      '--skills',
      'skills',
      ...server.flags,
    ]);
    expect([code, stderr]).toEqual([3, expect.stringContaining('  │ "content":\n  │   ┆ one\n  │   ┆ \ttwo\\u200b\n')]);
    expect(server.prompts[0]).toContain('Write three short lines.');
    expect(await shell(printed(stderr, '--approve')[0] ?? '', { cwd: home })).toMatchObject({
      code: 0,
      stdout: 'Written.\n',
    });
    expect(readFileSync(join(dir, 'poem.txt'), 'utf8')).toBe('one\n\ttwo\u200b');
    expect(
      files()
        .map((file) => readFileSync(file, 'latin1'))
        .join(),
    ).not.toContain('token-of-the-server');
  });

  it('does not quote a broken MCP file', async () => {
    const { cli, dir } = project();
    writeFileSync(join(dir, 'mcp.json'), '{"token": hunter2}');
    expectOneLineError(await cli(['run', 'default', 'go', '--mcp', 'mcp.json']), /^(?!.*hunter2).*not valid JSON/);
  });
});

describe('the visualizer', () => {
  const refund = { action: 'refund', params: { order: '1' } };

  it('answers and forks stored runs under view', async () => {
    const server = await serve([refund, { answer: 'Refunded.' }, { answer: 'Forked.' }]);
    const { cli, start, runs, effects } = project();
    const { runId: id, waits } = JSON.parse((await cli(['run', './shop.mjs', 'go', '--json', ...server.flags])).stdout);
    const { shows, seen, child, done } = start(['view', '--no-open']);
    await shows(URL_LINE);
    const url = seen.stdout.trim();
    expectOneLineError(await cli(['view', '--no-open', '--port', new URL(url).port]), 'is in use', 1);

    expect(await tell(url, { type: 'respond', id, waitId: waits[0].waitId, response: { approved: true } })).toEqual({});
    await until(async () => expect(await runs()).toMatchObject([{ status: 'completed' }]));
    const fork = await tell(url, { type: 'fork', id, point: { turn: 1 } });
    await until(async () => expect((await cli(['show', fork.id])).stdout).toContain('Forked.'));
    expect(effects()).toBe('refund 1\n');
    child.kill('SIGINT');
    expect((await done).code).toBe(0);
  });

  it('takes the answer from the page under run --view, and stays open afterwards', async () => {
    const server = await serve([refund, { answer: 'Refunded.' }]);
    const { cli, start, runs } = project();
    const { shows, seen, child, done } = start(['run', './shop.mjs', 'go', '--view', '--no-open', ...server.flags]);
    await shows('wants to run refund');
    const url = URL_LINE.exec(seen.stderr)?.[0] ?? '';
    const [{ id }] = await runs();
    const { waits } = JSON.parse((await cli(['show', id, '--json'])).stdout);
    await tell(url, { type: 'respond', id, waitId: waits[0].waitId, response: { approved: true } });
    await shows('still open');
    expect((await fetch(url)).status).toBe(200);
    child.kill('SIGINT');
    expect(await done).toMatchObject({ code: 0, stdout: 'Refunded.\n' });
  });
});
