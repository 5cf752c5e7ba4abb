import { connectRun } from 'loopchart';
import { expect, test } from 'vitest';
import { expectOneLineError, never, project, serve, until } from './harness.js';

async function startServer({ start }, args) {
  const started = start(['serve', ...args]);
  await started.shows('Serving');
  await until(() => expect(started.seen.stdout).toContain('\n'));
  const { origin, searchParams } = new URL(started.seen.stdout);
  const headers = { authorization: `Bearer ${searchParams.get('token')}`, 'content-type': 'application/json' };
  return {
    ...started,
    origin,
    ask: (path, body) => fetch(origin + path, { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) }),
    connect: (runId) => connectRun(`${origin}/runs/${runId}`, { headers }),
  };
}

test('two servers share a file: one is killed at work, and the other finishes the run and its approval', async () => {
  const here = project();
  const model = await serve([never, { action: 'refund', params: { order: '7' } }, { answer: 'Refunded.' }]);
  const first = await startServer(here, ['./shop.mjs', ...model.flags]);
  const second = await startServer(here, ['./shop.mjs', 'log_analyze', ...model.flags]);
  for (const path of ['/threads', '/threads?token=wrong']) expect((await fetch(first.origin + path)).status).toBe(401);

  const { runId } = await (await first.ask('/threads/t/messages', { text: 'Refund 7.' })).json();
  const run = second.connect(runId);
  run.events$.subscribe(({ type, waitId }) => type === 'wait' && run.respond(waitId, { approved: true }));
  await until(() => expect(model.prompts).toHaveLength(1));
  first.child.kill('SIGKILL');
  expect([(await run.result).answer, here.effects()]).toEqual(['Refunded.', 'refund 7\n']);

  second.child.kill('SIGINT');
  expect((await second.done).code).toBe(0);
  expect(await here.runs()).toMatchObject([{ id: runId, status: 'completed' }]);
});

test('SIGTERM lets a handler finish, and the next server goes on with the run', async () => {
  const here = project();
  const model = await serve([{ action: 'transfer' }, { answer: 'Moved.' }]);
  const first = await startServer(here, ['./shop.mjs', ...model.flags]);
  const { runId } = await (await first.ask('/threads/t/messages', { text: 'Move it.' })).json();
  await until(() => expect(here.effects()).toContain('debit'));
  first.child.kill('SIGTERM');
  expect([(await first.done).code, here.effects()]).toEqual([0, 'debit\ncredit\n']);

  const second = await startServer(here, ['./shop.mjs', ...model.flags]);
  expect([(await second.connect(runId).result).answer, here.effects()]).toEqual(['Moved.', 'debit\ncredit\n']);
});

test('bad usage is one line', async () => {
  const { cli } = project();
  expectOneLineError(
    await cli(['serve', './shop.mjs', '--options', '{"other": {}}']),
    '"other" is not among the loops',
  );
  expectOneLineError(await cli(['serve', './shop.mjs', './shop.mjs']), 'same name');
});
