// A worker as a user would write it. It tells its parent of each piece of work, and goes on when the parent says so.
import { randomUUID } from 'node:crypto';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { loopWorker } from 'loopchart/temporal';
import { scriptedModel } from 'loopchart/testing';
import { ledgerLoop } from './ledger-loop.mjs';

const [address, taskQueue] = process.argv.slice(2);
const held = new Map();
process.on('message', (token) => held.get(token)());
process.on('disconnect', () => process.exit());

const note = (run, work) =>
  new Promise((resolve) => {
    const token = randomUUID();
    held.set(token, resolve);
    process.send({ token, run, work });
  });

const model = scriptedModel(async ({ purpose: { iteration, vars }, messages }) => {
  await note(vars.run, `model ${iteration}`);
  if (iteration <= 3) return { action: vars.action };
  return { answer: messages.some(({ content }) => content.includes('outcome is unknown')) ? 'unsure' : 'sure' };
});

Runtime.install({ logger: new DefaultLogger('ERROR') });
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  stickyQueueScheduleToStartTimeout: 2_000,
  ...loopWorker({ loops: [ledgerLoop], model, deps: ({ id }) => ({ note: (work) => note(id, work) }) }),
});
process.send('ready');
await worker.run();
