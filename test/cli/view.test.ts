import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { clientOf } from '../visualizer/client.js';
import { never, project, serve, until } from './harness.js';

const refund = { action: 'refund', params: { order: '1' } };

async function viewing({ start }) {
  const viewer = start(['view', '--no-open']);
  await viewer.shows(/^http:.*\n/);
  return { ...viewer, ...clientOf({ url: viewer.seen.stdout.trim() }) };
}

const approval = ({ stdout }) => {
  const { runId: id, waits } = JSON.parse(stdout);
  return { type: 'respond', id, waitId: waits[0].waitId, response: { approved: true } };
};

it('leaves a run that it went on with to be resumed, when it is stopped', async () => {
  const server = await serve([refund, never, { answer: 'Refunded.' }]);
  const made = project();
  const approve = approval(await made.cli(['run', './shop.mjs', 'go', '--json', ...server.flags]));
  const { command, child, done } = await viewing(made);
  await command(approve);
  await until(() => expect(server.requests).toHaveLength(2));
  child.kill('SIGINT');
  await done;
  expect(await made.runs()).toMatchObject([{ status: 'interrupted' }]);

  expect(await (await viewing(made)).command({ type: 'resume', id: approve.id })).toEqual({});
  await until(async () => expect(await made.runs()).toMatchObject([{ status: 'completed' }]));
  expect(made.effects()).toBe('refund 1\n');
});

it('answers runs of two folders in turn, while one waits again', async () => {
  const server = await serve(({ messages }) =>
    messages.filter(({ role }) => role === 'assistant').length < 2 ? refund : { answer: 'Done.' },
  );
  const made = project();
  const other = join(made.home, 'other');
  cpSync(made.dir, other, { recursive: true });
  const args = ['run', './shop.mjs', 'go', '--json', '--store', join(made.dir, '.loopchart'), ...server.flags];
  const [here, there] = [approval(await made.cli(args)), approval(await made.cli(args, { cwd: other }))];
  const { command, follow } = await viewing(made);
  const seen = await follow();
  const waitOf = (id) =>
    until(() => {
      const run = seen.stored.runs.find((stored) => stored.id === id);
      expect(run).toMatchObject({ status: 'waiting', iterations: 2 });
      return run.waits[0].waitId;
    });
  expect(await command(here)).toEqual({});
  const waitId = await waitOf(here.id);
  expect(await command(there)).toEqual({});
  await waitOf(there.id);
  expect(await command({ ...here, waitId })).toEqual({});
  await until(() => expect(made.effects()).toBe('refund 1\nrefund 1\n'));
});

it.each([true, false])('loads the module and its imports anew for each fork (installed: %s)', async (installed) => {
  const server = await serve(() => ({ answer: 'Done.' }));
  const made = project({ installed });
  const write = (name, text) => writeFileSync(join(made.dir, name), text);
  write('words.mjs', 'export default "First words."');
  write(
    'loop.mjs',
    `import { defineLoop } from 'loopchart'; import words from './words.mjs';
    export default defineLoop({ name: 'words', instruction: 'Answer.', reactive: words });`,
  );
  const { runId: id } = JSON.parse((await made.cli(['run', './loop.mjs', 'go', '--json', ...server.flags])).stdout);
  const { command } = await viewing(made);
  for (const words of ['Second words.', 'Third words.']) {
    write('words.mjs', `export default "${words}"`);
    expect(await command({ type: 'fork', id, point: { turn: 1 } })).toHaveProperty('id');
    await until(() => expect(JSON.stringify(server.requests.at(-1).body)).toContain(words));
  }
});

it("prints a loop's own chart", async () => {
  const { cli, dir } = project();
  writeFileSync(
    join(dir, 'loop.mjs'),
    `import { defineGuard, defineLoop } from 'loopchart';
    const guards = [defineGuard({ name: 'no-cards', at: 'answer', check() {} })];
    export default defineLoop({ name: 'guarded', instruction: 'Answer.', guards });`,
  );
  const { stdout } = await cli(['chart', './loop.mjs']);
  expect(stdout).toContain('state "no-cards" as no_cards\n');
  expect(stdout).toContain('--> no_cards: due.no-cards');
  expect((await cli(['chart', './loop.mjs', '--json'])).stdout).toContain('"no-cards"');
});
