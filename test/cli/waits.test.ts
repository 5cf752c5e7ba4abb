import { describe, expect, it } from 'vitest';
import { expectOneLineError, printed, project, serve } from './harness.js';

const refund = (order: string) => ({ action: 'refund', params: { order } });
const ask = { action: 'ask_for_clarification', params: { question: 'Which order?' } };
const delegate = { action: 'delegate', params: { orders: ['A-1', 'B-2'] } };

/** Two clerks ask for a refund each, in whichever order they come. */
const twoClerks = () =>
  serve(({ messages }) => {
    const prompt = JSON.stringify(messages);
    const hasActed = messages.some(({ role }) => role === 'assistant');
    if (prompt.includes('Help the customer')) return hasActed ? { answer: 'All done.' } : delegate;
    return hasActed ? { answer: 'Handled.' } : refund(prompt.includes('A-1') ? 'A-1' : 'B-2');
  });

describe('with no terminal', () => {
  it('exits, and prints a command that approves once, from any folder', async () => {
    const server = await serve([refund("1'; touch pwned #"), refund('2'), { answer: 'Done.' }]);
    const { cli, shell, effects, home } = project();
    const first = await cli(['run', './shop.mjs', 'refund', ...server.flags], { stdin: 'y\nyes\n' });
    expect([first.code, first.stdout, effects()]).toEqual([3, '', '']);
    expect(first.stderr).toContain(`"order": "1'; touch pwned #"`);

    const [approve = ''] = printed(first.stderr, '--approve');
    const second = await shell(approve, { cwd: home });
    expect([second.code, effects()]).toEqual([3, "refund 1'; touch pwned #\n"]);
    expectOneLineError(await shell(approve), 'answered already');

    const third = await shell(`${printed(second.stderr, '--deny')[0]} --reason 'Too late.'`);
    expect(third).toMatchObject({ code: 0, stdout: 'Done.\n' });
    expect(effects()).not.toContain('refund 2');
    expect(server.prompts[2]).toContain('Too late.');
  });

  it('quotes a path that holds control characters', async () => {
    const server = await serve([refund('1'), { answer: 'Done.' }]);
    const { cli, shell } = project();
    const { stderr } = await cli(['run', './shop.mjs', 'go', '--store', "a\n\x1b'$(x)é", ...server.flags]);
    expect(stderr).not.toContain('\x1b');
    expect(await shell(printed(stderr, '--approve')[0] ?? '')).toMatchObject({ code: 0, stdout: 'Done.\n' });
  });

  it('gives the waits as JSON, and takes an answer in plain words', async () => {
    const server = await serve([ask, { answer: 'Found it.' }]);
    const { cli } = project();
    const waiting = JSON.parse((await cli(['run', './shop.mjs', 'hi', '--json', ...server.flags])).stdout);
    expect(waiting).toMatchObject({ status: 'waiting', waits: [{ kind: 'question', question: 'Which order?' }] });
    const id = waiting.runId.slice(0, 4);
    expectOneLineError(await cli(['respond', id, '--approve']), 'is a question');
    expect((await cli(['resume', id])).code).toBe(3);
    expect(await cli(['respond', id, 'order', '66'])).toMatchObject({ code: 0, stdout: 'Found it.\n' });
    expect(server.prompts[1]).toContain('order 66');
    expectOneLineError(await cli(['respond', id, 'again']), 'waits for nothing');
  });

  it("answers children's waits one by one, and never takes a word for an approval", async () => {
    const server = await twoClerks();
    const { cli, shell, runs, effects } = project();
    const { stderr } = await cli(['run', './shop.mjs', 'go', ...server.flags]);
    const [{ id }] = await runs();
    expectOneLineError(await cli(['respond', id, '--approve']), 'several waits');
    const [one = '', other = ''] = printed(stderr, '--approve');
    expect((await shell(one)).code).toBe(3);
    expectOneLineError(await cli(['respond', id, 'no']), 'is an approval');
    expect(await shell(other)).toMatchObject({ code: 0, stdout: 'All done.\n' });
    expect(effects().trim().split('\n').sort()).toEqual(['refund A-1', 'refund B-2']);
  });

  it('denies an approval and fails on a question under --no-store', async () => {
    const server = await serve([refund('1'), ask]);
    const { cli, effects } = project();
    const { code, stderr } = await cli(['run', './shop.mjs', 'go', '--no-store', ...server.flags]);
    expect([code, effects()]).toEqual([1, '']);
    expect(stderr).toMatch(/refund needs approval, but .*--no-store/);
    expect(stderr).toMatch(/asked "Which order\?", but .*--no-store/);
  });
});

describe('in a terminal', () => {
  const command = (server: { flags: string[] }) => `loopchart run ./shop.mjs go ${server.flags.join(' ')}`;

  it('asks a question, shows the exact params, and passes on a reason', async () => {
    const order = `${'x'.repeat(500)}\u200bEND`;
    const server = await serve([ask, refund(order), refund('2'), refund('3'), { answer: 'Done.' }]);
    const { terminal, effects } = project();
    const { shows, type, done } = terminal(command(server));
    await shows('Your answer:');
    type('the blue one\r');
    await shows(/"order": "x{500}\\u200bEND"[\s\S]*Approve\?/);
    type('y\r');
    await shows(/"order": "2"[\s\S]*Approve\?/);
    type('yesterday was the limit\r');
    await shows(/"order": "3"[\s\S]*Approve\?/);
    type('\r');
    expect((await done).code).toBe(0);
    expect(effects()).toBe(`refund ${order}\n`);
    expect(server.prompts[1]).toContain('the blue one');
    expect(server.prompts[3]).toContain('yesterday was the limit');
  });

  it('asks one at a time, and a doubled key approves only one', async () => {
    const { terminal, effects } = project();
    const { shows, type, done, seen } = terminal(command(await twoClerks()));
    await shows('Approve?');
    expect(seen.stdout.match(/wants to run/g)).toHaveLength(1);
    type('y\ry\r');
    await shows(/wants to run[\s\S]*wants to run[\s\S]*Approve\?/);
    type('n\r');
    expect((await done).code).toBe(0);
    expect(effects()).toMatch(/^refund \S+\n$/);
  });

  it('asks the person, not the pipe, and keeps stdout clean', async () => {
    const server = await serve([refund('1'), { answer: 'Done.' }]);
    const { terminal, effects, shell } = project();
    const { shows, type, done } = terminal(`echo y | ${command(server)} > answer.txt`);
    await shows('Approve?');
    type('n\r');
    expect([(await done).code, effects(), (await shell('cat answer.txt')).stdout]).toEqual([0, '', 'Done.\n']);
  });

  it.each([
    ['Ctrl-C cancels', '\x03', 130, 'cancelled'],
    ['Ctrl-D leaves it waiting', '\x04', 3, 'waiting'],
  ])('%s', async (_, key, code, status) => {
    const { terminal, runs, effects } = project();
    const { shows, type, done } = terminal(command(await serve([refund('1')])));
    await shows('Approve?');
    type(key);
    expect((await done).code).toBe(code);
    expect(await runs()).toMatchObject([{ status }]);
    expect(effects()).not.toContain('refund');
  });

  it('withdraws a question at its deadline', async () => {
    const server = await serve([{ action: 'ask_briefly' }, { answer: 'Gone.' }]);
    const { code, stdout } = await project().terminal(command(server)).done;
    expect(code).toBe(0);
    expect(stdout).toMatch(/Still there\?[\s\S]*timed out[\s\S]*Gone\./);
  });

  it('uses colour, unless NO_COLOR is set', async () => {
    const { terminal } = project();
    expect((await terminal('loopchart run ./echo.mjs').done).stdout).toContain('\x1b[32m✓ Completed');
    const plain = await terminal('loopchart run ./echo.mjs', { env: { NO_COLOR: '1' } }).done;
    expect(plain.stdout).toContain('✓ Completed');
    expect(plain.stdout).not.toContain('\x1b');
  });
});
