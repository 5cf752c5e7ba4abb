// Compiled, never run: the published types against the real SDK.
import type { Client } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { defineLoop, setupLoop } from 'loopchart';
import { createTemporalRuntime, loopWorker } from 'loopchart/temporal';

declare const client: Client;

const notes = defineLoop({ name: 'notes', instruction: '', vars: { facts: [] as string[] } });
const billing = setupLoop<{ vars: object; deps: { db: string } }>().defineLoop({ name: 'billing', instruction: '' });
const mail = setupLoop<{ vars: object; deps: { smtp: number } }>().defineLoop({ name: 'mail', instruction: '' });

await Worker.create({
  taskQueue: 'agents',
  ...loopWorker({ loops: [notes, billing, mail], deps: ({ id }) => ({ db: id, smtp: 25 }) }),
});
// @ts-expect-error The deps must serve every loop.
loopWorker({ loops: [billing, mail], deps: () => ({ db: '' }) });

const runtime = createTemporalRuntime({ client, taskQueue: 'agents' });
const run = await runtime.start(notes, 'text', { vars: { facts: ['a'] } });
(await run.result).vars.facts satisfies string[];
// @ts-expect-error No such var.
(await (await runtime.get(notes, run.id)).result).vars.fact;
// @ts-expect-error Workers supply deps.
await runtime.start(billing, 'text', { deps: { db: '' } });
