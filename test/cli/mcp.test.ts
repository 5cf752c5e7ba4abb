import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as OldClient } from '@modelcontextprotocol/sdk/client/index.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { describe, expect, it, onTestFinished } from 'vitest';
import { expectOneLineError, never, printed, project, root, serve, until } from './harness.js';

const refund = (order) => ({ action: 'refund', params: { order } });
const accept = (content) => ({ action: 'accept', content });
const info = { name: 'test', version: '1' };

async function connect(script, { era = '2026', fill = undefined, args = [], loop = 'shop', place = project() } = {}) {
  const model = await serve(script);
  const capabilities = fill ? { elicitation: {} } : {};
  const versionNegotiation = { mode: era === '2026' ? { pin: '2026-07-28' } : 'legacy' };
  const client = new (era === 'SDK 1' ? OldClient : Client)(info, { capabilities, versionNegotiation });
  const forms = [];
  if (fill)
    client.setRequestHandler(era === 'SDK 1' ? ElicitRequestSchema : 'elicitation/create', ({ params }) => {
      forms.push(params);
      return fill(params);
    });
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [join(root, 'dist/cli/main.js'), 'mcp', `./${loop}.mjs`, ...args, ...model.flags],
    cwd: place.dir,
    env: { HOME: place.home },
    stderr: 'ignore',
  });
  await client.connect(transport);
  onTestFinished(() => client.close());
  const call = (given = {}, options = undefined) =>
    client.callTool({ name: loop, arguments: { input: 'Help.', ...given } }, options);
  return { ...place, model, client, forms, call };
}

describe.each(['2026', '2025', 'SDK 1'])('a client of %s', (era) => {
  it.each([[[]], [['--no-store']]])("is not asked to run a page's tool, and may edit params %j", async (args) => {
    const script = [{ action: 'locate' }, { action: 'book', params: { seats: 2 } }, { answer: 'Booked.' }];
    const edits = ['three', '{"seats": 30}', '{"seats": 3}'];
    const fill = () => accept({ approved: true, params: edits.shift() });
    const { call, forms, effects, model } = await connect(script, { era, fill, args, loop: 'travel' });
    expect(await call()).toMatchObject({ content: [{ text: 'Booked.' }] });
    expect([effects(), model.prompts[1]]).toEqual(['book 3\n', expect.stringContaining('runs in a web page')]);
    expect(forms.map(({ message }) => /^travel|not a JSON|not valid/.exec(message)[0])).toEqual([
      'travel',
      'not a JSON',
      'not valid',
    ]);
  });

  it("answers a question and its children's approvals, and gets the answer", async () => {
    const script = [
      { action: 'ask_for_clarification', params: { question: 'Which orders?' } },
      refund('A'),
      refund('B'),
      { action: 'delegate', params: { orders: ['C'] } },
      refund('C'),
      { answer: 'Refunded C.' },
      { answer: 'All done.' },
    ];
    const fill = ({ message }) => {
      if (message.includes('Which orders?')) return accept({ text: 'The blue ones.' });
      return accept(message.includes('"B"') ? { approved: false, reason: 'Too late.' } : { approved: true });
    };
    const { call, forms, effects, model } = await connect(script, { era, fill });
    expect(await call()).toMatchObject({ content: [{ type: 'text', text: 'All done.' }] });
    expect(effects()).toBe('refund A\nrefund C\n');
    expect(forms).toHaveLength(4);
    expect(forms[3].message).toMatch(/^clerk wants to run refund.*"order": "C"/s);
    expect(model.prompts.at(-1)).toMatch(/The blue ones.*Too late/s);
  });

  it('that has no forms is given the command that answers', async () => {
    const { call, effects, shell } = await connect([refund('A'), { answer: 'Refunded.' }], { era });
    const { isError, content } = await call();
    expect([isError, effects()]).toEqual([true, '']);
    expect(await shell(printed(content[0].text, '--approve')[0])).toMatchObject({ code: 0, stdout: 'Refunded.\n' });
    expect(effects()).toBe('refund A\n');
  });
});

describe('loopchart mcp', () => {
  it('lists its loops, refuses bad calls, keeps threads and reports progress', async () => {
    const script = [{ action: 'say', params: { text: 'Working.' } }, { answer: 'A heron.' }, { answer: 'Grey.' }];
    const { client, call, model } = await connect(script, { args: ['log_analyze'] });
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).toEqual(['shop', 'log_analyze']);
    expect(Object.keys(tools[0].inputSchema.properties)).toEqual(['input', 'thread']);
    for (const bad of [{ input: 1 }, { files: ['shop.mjs'] }, { options: {} }])
      expect((await call(bad)).isError).toBe(true);
    await expect(client.callTool({ name: 'other' })).rejects.toThrow('no tool "other"');

    const progress = [];
    await call({ thread: 't' }, { onprogress: ({ message }) => progress.push(message) });
    expect(progress).toContain('Working.');
    await call({ thread: 't', input: 'What colour?' });
    expect(model.prompts.at(-1)).toContain('A heron.');
  });

  it('keeps a client waiting while the model is silent', async () => {
    const progress = [];
    const { call } = await connect([
      () => until(() => expect(progress).toHaveLength(2)).then(() => ({ answer: 'Late.' })),
    ]);
    const { content } = await call({}, { onprogress: (note) => progress.push(note.progress) });
    expect(content[0].text).toBe('Late.');
    expect(progress[1]).toBeGreaterThan(progress[0]);
  });

  it('approves nothing on a form that is declined, dismissed or empty', async () => {
    const answers = [{ action: 'decline' }, { action: 'cancel' }, accept({})];
    const { call, effects, runs } = await connect([refund('A'), refund('B'), refund('C')], {
      fill: () => answers.shift(),
    });
    expect([(await call()).isError, (await call()).isError, effects()]).toEqual([true, true, '']);
    expect((await runs()).map(({ status }) => status)).toEqual(['waiting', 'waiting']);
  });

  it('denies what nobody can approve under --no-store', async () => {
    const script = [refund('A'), { action: 'ask_briefly' }, { answer: 'Not refunded.' }];
    const { call, effects } = await connect(script, { args: ['--no-store'] });
    expect([(await call()).content[0].text, effects()]).toEqual(['Not refunded.', '']);
  });

  it('attaches only visible files inside --files', async () => {
    const place = project();
    mkdirSync(join(place.dir, 'logs'));
    for (const name of ['a.log', '.env']) writeFileSync(join(place.dir, 'logs', name), 'one');
    symlinkSync('../shop.mjs', join(place.dir, 'logs/link'));
    const { call } = await connect([{ action: 'read' }], { args: ['--files', 'logs'], place });
    for (const path of ['../shop.mjs', join(place.dir, 'shop.mjs'), 'link', '.env', 'gone'])
      expect((await call({ files: [path] })).content[0].text).toContain('not a visible file inside');
    expect((await call({ files: ['a.log'] })).content[0].text).toBe('a.log: one');
  });

  it('cancels a run with its call, and leaves one that waits when the client goes', async () => {
    const { call, client, model, forms, effects, runs } = await connect([never, refund('A')], { fill: never });
    const controller = new AbortController();
    call({}, { signal: controller.signal }).catch(() => {});
    await until(() => expect(model.prompts).toHaveLength(1));
    controller.abort();
    await until(() => expect(effects()).toBe('finalized\n'));
    call().catch(() => {});
    await until(() => expect(forms).toHaveLength(1));
    await client.close();
    expect((await runs()).map(({ status }) => status)).toEqual(['waiting', 'cancelled']);
  });

  it('refuses options for a loop that it does not have, or that a loop does not take', async () => {
    const { cli } = project();
    expectOneLineError(await cli(['mcp', './shop.mjs', '--options', '{"dir": "x"}']), '"dir" is not among the loops');
    expectOneLineError(await cli(['mcp', 'write_code', '--options', '{"write_code": {"check": 1}}']), 'valid options');
  });

  it("asks in a terminal for a server's password, and does not show it", async () => {
    const { terminal, dir } = project();
    const args = ['-e', 'console.error(process.argv[1].length + " characters")', `\${input:key}`];
    const inputs = [{ id: 'key', description: 'Your key', password: true }];
    writeFileSync(join(dir, 'mcp.json'), JSON.stringify({ inputs, servers: { a: { command: 'node', args } } }));
    const { shows, type, done } = terminal('loopchart run ./shop.mjs go --mcp mcp.json');
    await shows('Your key: ');
    type('hunter2\r');
    const { stdout } = await done;
    expect(stdout).toContain('7 characters');
    expect(stdout).not.toContain('hunter2');
  });
});
