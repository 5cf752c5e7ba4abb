import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { expectOneLineError, never, printed, project, serve, until } from './harness.js';

const refund = { action: 'refund', params: { order: 'A1' } };
const sent = (server, index) => JSON.stringify(server.requests.at(index).body.messages);

test('lines from a pipe are one conversation, which --thread comes back to', async () => {
  const { cli, runs } = project();
  const server = await serve([{ answer: 'Hello, Ada.' }, { answer: 'Oslo \u001b[2J it is.' }, { answer: 'Ada.' }]);
  const first = await cli(['chat', './shop.mjs', ...server.flags], { stdin: 'I am Ada.\r\n\r\nI live in Oslo.' });
  expect(first).toMatchObject({ code: 0, stdout: 'Hello, Ada.\nOslo \\u001b[2J it is.\n' });
  const [thread] = first.stderr.match(/(?<=To come back: loopchart chat \S+ --thread )\w+/);
  const second = await cli(['chat', './shop.mjs', 'Who am I?', '--thread', thread, ...server.flags]);
  expect(second).toMatchObject({ code: 0, stdout: 'Ada.\n', stderr: expect.stringContaining('> I live in Oslo.') });
  expect(sent(server, -1)).toMatch(/I am Ada.*Hello, Ada.*Who am I/);
  expect((await runs()).map((run) => run.thread)).toEqual([thread, thread, thread]);
});

test('a piped line never approves, and a failed message gives the exit code 1', async () => {
  const { cli, effects } = project();
  const server = await serve([refund, { action: 'say', params: { text: 'x' } }]);
  const args = ['chat', './shop.mjs', '--max-iterations', '1', ...server.flags];
  const { code, stderr } = await cli(args, { stdin: 'Refund A1.\nyes\n' });
  expect([code, effects(), printed(stderr, '--approve').length]).toEqual([1, '', 1]);
});

test('/attach adds a file, a missing one is reported, and /retry replaces the last message', async () => {
  const { cli, dir } = project();
  writeFileSync(join(dir, 'my notes.txt'), 'tea');
  const server = await serve([{ action: 'read' }, { action: 'read' }]);
  const stdin = "/attach gone.txt\n/attach 'my notes.txt'\nRead it.\n/retry\n/exit\nNot sent.\n";
  const { code, stdout, stderr } = await cli(['chat', './shop.mjs', '--no-store', ...server.flags], { stdin });
  expect(stderr).toContain('Cannot read gone.txt');
  expect([code, stdout]).toEqual([0, 'my notes.txt: tea\nmy notes.txt: tea\n']);
  expect(sent(server, -1).split('Read it.')).toHaveLength(2);
});

test("/attach says of a picture, before it is sent, that it can't be masked", async () => {
  const { cli, dir } = project();
  writeFileSync(join(dir, 'shot.png'), Buffer.from('89504e470d0a1a0a00', 'hex'));
  writeFileSync(join(dir, 'notes.txt'), 'tea');
  const server = await serve([]);
  const stdin = '/attach shot.png\n/attach notes.txt\n';
  const { stderr } = await cli(['chat', 'smart_qa', '--no-store', ...server.flags], { stdin });
  expect(stderr.match(/"\S+" as it is/g)).toEqual(['"shot.png" as it is']);
});

test('a question about a folder says how to give one, and /dir gives it, also to the next process', async () => {
  const { cli, shell, home } = project();
  mkdirSync(join(home, 'my notes'));
  writeFileSync(join(home, 'my notes/port.txt'), 'The port is 80.');
  const forge = { route_request: { analysis: 'A question.', loop: 'smart_qa' } };
  const read = { action: 'read_file', params: { path: 'port.txt' } };
  const server = await serve([{ answer: 'See port.txt:1' }, read, { answer: 'Still port.txt:1' }], { forge });
  const stdin = 'Which port?\n/dir gone\n/dir ~/my\\ notes\n/retry\n';
  const { stdout, stderr } = await cli(['chat', 'default', ...server.flags], { stdin });
  expect(stdout).toMatch(/^There are no files.*\/dir.*\nSee port\.txt:1/);
  expect(stderr).toMatch(/There is no folder .*gone.*The folder is .*my notes/s);
  const back = await shell(/(?<=To come back: ).*/.exec(stderr)[0], { stdin: 'And now?\n' });
  expect(back.stdout).toContain('Still port.txt:1');
  expect(sent(server, -1)).toContain('The port is 80.');
});

test('the general assistant is told how to give a folder, until one is given', async () => {
  const server = await serve(() => ({ answer: 'Hm.' }), { forge: { route_request: { analysis: 'Unclear.' } } });
  await project().cli(['chat', 'default', ...server.flags], { stdin: 'What is in src?\n/dir .\nHello.\n' });
  expect([sent(server, 1), sent(server, 3)].map((text) => text.includes('with /dir'))).toEqual([true, false]);
});

test('/dir is refused by a loop that works in no folder', async () => {
  const { code, stderr } = await project().cli(['chat', './shop.mjs'], { stdin: '/dir .\n' });
  expect([code, stderr]).toEqual([0, expect.stringContaining('works in no folder')]);
});

test('a file that is missing at the start is bad usage', async () => {
  expectOneLineError(await project().cli(['chat', './shop.mjs', '--file', 'gone.txt']), 'Cannot read gone.txt');
});

describe.skipIf(process.platform === 'win32')('at a terminal', () => {
  const open = ({ terminal }, server) => {
    const chat = terminal(`loopchart chat ./shop.mjs --thread t ${server.flags.join(' ')}`);
    const prompts = (count) => until(() => expect(chat.seen.stdout.split('\u001b[?2004h')).toHaveLength(count + 1));
    return { ...chat, prompts };
  };

  test('Ctrl-C cancels the run and not the chat, and a paste is one message', async () => {
    const folder = project();
    const server = await serve([never, { answer: 'Two lines.' }]);
    const chat = open(folder, server);
    await chat.prompts(1);
    chat.type('Think.\r');
    await until(() => expect(server.requests).toHaveLength(1));
    chat.type('\u0003');
    await chat.prompts(2);
    expect([chat.seen.stdout.includes('Cancelled'), folder.effects()]).toEqual([true, 'finalized\n']);
    chat.type('never sent\u0003\u001b[200~one\rtwo\u001b[201~\r');
    await chat.prompts(3);
    expect(sent(server, -1)).toContain('\\none\\ntwo\\n');
    expect(sent(server, -1)).not.toContain('never sent');
    chat.type('\u0004');
    expect(await chat.done).toMatchObject({ code: 0, stdout: expect.stringContaining('Two lines.') });
  });

  test('an approval that was left waiting is asked again', async () => {
    const folder = project();
    const server = await serve([refund, { answer: 'It is refunded.' }]);
    await folder.cli(['chat', './shop.mjs', 'Refund A1.', '--thread', 't', ...server.flags]);
    const chat = open(folder, server);
    await chat.shows('Approve?');
    chat.type('y\r');
    await chat.shows('It is refunded.');
    expect(folder.effects()).toBe('refund A1\n');
  });
});
