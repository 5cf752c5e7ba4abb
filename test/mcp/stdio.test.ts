import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { defaultLoop } from 'loopchart/loops';
import { connectMcpServer, connectMcpServers } from 'loopchart/mcp';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { loopWith, play, start } from '../engine/harness.js';

const dir = realpathSync(mkdtempSync(join(tmpdir(), 'mcp-')));
afterAll(() => rmSync(dir, { recursive: true }));

const done = { answer: 'Done.' };

describe('the official filesystem server', () => {
  let files;
  beforeAll(async () => {
    const args = [resolve('node_modules/@modelcontextprotocol/server-filesystem/dist/index.js'), dir];
    files = await connectMcpServers({ mcpServers: { files: { command: process.execPath, args } } });
  });
  afterAll(() => files.close());

  async function use(tool, params, { protocol, approved = true } = {}) {
    const action = `files__${tool}`;
    const forge = { route_request: { analysis: '', capabilities: [action] }, reflect: { advice: 'Try again.' } };
    const loop = defaultLoop({ tools: files.actions });
    const { run, model } = start(loop, [{ action, params }, done], { script: { protocol, forge } });
    const { waits } = await run.settled;
    expect(waits).toMatchObject([{ kind: 'approval', action, params }]);
    run.respond(waits[0].waitId, { approved });
    expect((await run.result).status).toBe('completed');
    return model.prompts[1];
  }

  test.each(['text', 'tools', 'schema'])('under %s, even a read needs approval, and is told once', async (protocol) => {
    const path = join(dir, `${protocol}.txt`);
    await use('write_file', { path, content: 'heron\n' }, { protocol });
    expect(readFileSync(path, 'utf8')).toBe('heron\n');
    expect((await use('read_text_file', { path }, { protocol })).match(/heron/g)).toHaveLength(1);
  });

  test('a denied call is not made', async () => {
    await use('write_file', { path: join(dir, 'denied'), content: 'x' }, { approved: false });
    expect(existsSync(join(dir, 'denied'))).toBe(false);
  });

  test('an error result is a failed action', async () => {
    expect(await use('read_text_file', { path: join(dir, 'gone') })).toMatch(/The action failed: .*ENOENT/);
  });

  test("an image's bytes stay out of the prompt", async () => {
    writeFileSync(join(dir, 'a.png'), Buffer.alloc(3_000));
    const prompt = await use('read_media_file', { path: join(dir, 'a.png') });
    expect(prompt).toContain('image/png, 3000 bytes');
    expect(prompt).not.toContain('AAAAAAAA');
  });
});

describe('a server of our own', () => {
  let count = 0;
  function server(mode, extra = {}) {
    const pidFile = join(dir, `pid-${count++}`);
    const isAlive = () => {
      const pid = Number(readFileSync(pidFile, 'utf8'));
      try {
        return process.kill(pid, 0);
      } catch {
        return false;
      }
    };
    const args = [resolve('test/mcp/stdio-server.mjs'), mode, pidFile];
    return { config: { command: process.execPath, args, autoApprove: true, ...extra }, isAlive };
  }

  async function call(config, ...names) {
    const { actions, close } = await connectMcpServer(config);
    onTestFinished(close);
    return (await play(loopWith({ actions }), [...names.map((action) => ({ action })), done])).model.prompts;
  }

  test('gets only the variables that its config names', async () => {
    vi.stubEnv('OPENAI_API_KEY', 'ours');
    vi.stubEnv('SHARED', 'yours');
    onTestFinished(() => vi.unstubAllEnvs());
    const env = { TOKEN: `\${SHARED}`, REGION: `\${NOT_SET_ANYWHERE:-north}`, PORT: 80 };
    const [, prompt] = await call(server('plain', { env }).config, 'env');
    expect(prompt).toContain('"TOKEN":"yours","REGION":"north","PORT":"80"');
    expect(prompt).not.toMatch(/OPENAI_API_KEY|SHARED/);
  });

  test("is started as VS Code's file says", async () => {
    const workspace = join(dir, 'my project');
    mkdirSync(join(workspace, '.vscode'), { recursive: true });
    writeFileSync(join(workspace, '.env'), '\ufeff# Keys\r\nFROM_FILE="a b"\r\nBOTH=file\r\nGONE=1\r\n');
    vi.stubEnv('LOOPCHART_INPUT_CI_KEY', 'from-env');
    onTestFinished(() => vi.unstubAllEnvs());
    const variable = (name) => `\${${name}}`;
    const env = {
      BOTH: 'env',
      GONE: null,
      WHERE: ['workspaceFolder', '/', 'workspaceFolderBasename', 'userHome'].map(variable).join(' '),
      KEYS: ['input:key', 'input:key', 'input:ci-key', 'input:region'].map(variable).join(' '),
    };
    const args = [resolve('test/mcp/stdio-server.mjs'), 'plain', 'started-here'];
    const own = { type: 'stdio', command: process.execPath, args, env, envFile: `${variable('workspaceFolder')}/.env` };
    const inputs = [{ id: 'key', password: true }, { id: 'region', default: 'north' }, { id: 'unused' }];
    const path = join(workspace, '.vscode/mcp.json');
    writeFileSync(
      path,
      `// Ours\n{ "inputs": ${JSON.stringify(inputs)}, /* … */ "servers": { "own": ${JSON.stringify(own)}, }, }`,
    );

    const input = vi.fn(({ id }) => (id === 'key' ? variable('HOME') : undefined));
    const { actions, close } = await connectMcpServers(path, { input, autoApprove: true });
    onTestFinished(close);
    const { events } = await play(loopWith({ actions }), [{ action: 'own__env' }, done]);
    const seen = JSON.parse(events.of('op')[0].feedback);
    expect(seen).toMatchObject({
      FROM_FILE: 'a b',
      BOTH: 'env',
      WHERE: `${workspace} / my project ${homedir()}`,
      KEYS: `${variable('HOME')} ${variable('HOME')} from-env north`,
    });
    expect(seen).not.toHaveProperty('GONE');
    expect(input.mock.calls).toEqual([[inputs[0]], [inputs[1]]]);
    expect(existsSync(join(workspace, 'started-here'))).toBe(true);
  });

  test('that speaks only the protocol of 2026 is reached', async () => {
    const code = `import { McpServer } from '@modelcontextprotocol/server';
      import { serveStdio } from '@modelcontextprotocol/server/stdio';
      serveStdio(() => {
        const server = new McpServer({ name: 'new', version: '1' });
        server.registerTool('work', {}, () => ({ content: [{ type: 'text', text: 'worked' }] }));
        return server;
      }, { legacy: 'reject' });`;
    const config = { command: process.execPath, args: ['--input-type=module', '-e', code], autoApprove: true };
    expect((await call(config, 'work'))[1]).toContain('worked');
  });

  test('that dies leaves an unknown outcome, and then refuses calls', async () => {
    const prompts = await call(server('plain').config, 'die', 'env');
    expect(prompts[1]).toContain('The outcome is unknown');
    expect(prompts[2]).toContain('no longer connected, so the call was not made');
  });

  test('is ended by close, however stubborn', async () => {
    const listeners = process.listenerCount('exit');
    const { config, isAlive } = server('stubborn');
    const { close } = await connectMcpServer(config);
    expect(isAlive()).toBe(true);
    await Promise.all([close(), close()]);
    expect(isAlive()).toBe(false);
    expect(process.listenerCount('exit')).toBe(listeners);
  });

  test('that was never closed is ended when this process exits', async () => {
    const earlier = process.listeners('exit');
    const { config, isAlive } = server('stubborn');
    onTestFinished((await connectMcpServer(config)).close);
    for (const listener of process.listeners('exit')) if (!earlier.includes(listener)) listener(0);
    await vi.waitFor(() => expect(isAlive()).toBe(false), 20_000);
  });

  test('that never answers is given up, and ended with the others', async () => {
    const [good, mute] = [server('plain'), server('mute')];
    const connecting = connectMcpServers(
      { mcpServers: { mute: mute.config, good: good.config } },
      { connectTimeoutMs: 3_000 },
    );
    await expect(connecting).rejects.toThrow(/"mute" could not be connected: Connecting/);
    expect([good.isAlive(), mute.isAlive()]).toEqual([false, false]);
  });

  test('is ended when connecting is cancelled', async () => {
    const { config, isAlive } = server('mute');
    const controller = new AbortController();
    const connecting = connectMcpServer(config, { signal: controller.signal });
    await vi.waitFor(() => expect(isAlive()).toBe(true), 20_000);
    controller.abort(new Error('Stop.'));
    await expect(connecting).rejects.toThrow('Stop.');
    expect(isAlive()).toBe(false);
  });
});

test.each([
  [{ command: join(dir, 'missing') }, /"a" could not be connected: .*ENOENT/],
  [{ command: process.execPath, args: ['-e', 'console.error("Set TOKEN."); process.exit(1)'] }, /It wrote:\nSet TOKEN/],
  [{}, /"a" needs either "command" or "url"/],
  [{ command: 'x', args: 'y' }, /"args" must be a list/],
  [{ command: 'x', env: { A: `\${NOT_SET_ANYWHERE}` } }, /"env.A" uses .* NOT_SET_ANYWHERE, which is not set/],
  [{ url: 'file:///x' }, /"url" must be an http/],
  [{ command: 'x', type: 'ws' }, /"type" must be "stdio", "http" or "sse"/],
  [
    { command: 'x', args: [`\${input:api-key}`] },
    /the input "api-key", which has no value. Set LOOPCHART_INPUT_API_KEY/,
  ],
  [{ command: `\${command:python.interpreterPath}` }, /interpreterPath}, which only an editor knows/],
  [{ command: 'x', envFile: 'gone.env' }, /gone\.env: no such file/],
])("a server that can't start is named, with the cause", async (a, message) => {
  await expect(connectMcpServers({ mcpServers: { a } })).rejects.toThrow(message);
});

test('a disabled server is skipped, and a file of another shape is refused', async () => {
  expect((await connectMcpServers({ mcpServers: { a: { disabled: true } } })).actions).toEqual([]);
  await expect(connectMcpServers({ a: { command: 'x' } })).rejects.toThrow('"mcpServers"');
});
