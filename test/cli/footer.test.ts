import { expect, it } from 'vitest';
import { project, serve } from './harness.js';

it("counts the calls of a plan's forges and children, also those from before an approval", async () => {
  const { cli, runs } = project();
  const server = await serve(
    [{ action: 'finish' }, { action: 'write_code', params: { path: 'a.txt', code: 'a' } }, { action: 'finish' }],
    {
      forge: {
        write_guidance: { guidance: 'Go.' },
        list_tasks: { tasks: [{ id: 'a', title: 'Write', description: '' }] },
      },
    },
  );
  await cli(['run', 'plan', 'Write a.txt.', '--execute', '--dir', '.', '--check', 'test -f a.txt', ...server.flags]);
  const [{ id }] = await runs();
  const footer = 'Completed · 1 turn · 5 model calls';
  expect((await cli(['respond', id, '--approve'])).stderr).toContain(footer);
  expect((await cli(['show', id])).stdout).toContain(footer);
  expect(server.requests).toHaveLength(5);
});
