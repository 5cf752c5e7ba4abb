import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { createTemporalRuntime, loopWorker } from 'loopchart/temporal';
import { filter, firstValueFrom, lastValueFrom, toArray } from 'rxjs';
import { afterAll, inject, onTestFinished } from 'vitest';

export const { address, codePath, folder } = inject('temporal');

Runtime.install({
  logger: new DefaultLogger('ERROR'),
  telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
});
// For fetching whole histories.
const channelArgs = { 'grpc.max_receive_message_length': 64 * 1024 * 1024 };
export const client = new Client({ connection: await Connection.connect({ address, channelArgs }) });
const connection = await NativeConnection.connect({ address });
afterAll(() => Promise.all([client.connection.close(), connection.close()]));

export async function startWorker(taskQueue, options, overrides = {}) {
  const { workflowsPath: _, ...parts } = loopWorker(options);
  const worker = await Worker.create({ connection, taskQueue, ...parts, workflowBundle: { codePath }, ...overrides });
  const running = worker.run();
  const stop = () => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    return running;
  };
  onTestFinished(stop);
  return { stop };
}

/** A task queue with one worker in this process. */
export async function serve(options, runtimeOptions = {}) {
  const taskQueue = randomUUID();
  await startWorker(taskQueue, options);
  return createTemporalRuntime({ client, taskQueue, ...runtimeOptions });
}

export const allEvents = (run) => lastValueFrom(run.events$.pipe(toArray()));

export const firstEvent = (run, test) => firstValueFrom(run.events$.pipe(filter(test)));

/** Each execution of a run, the first one first. */
export async function executionsOf(id, execution) {
  const handle = client.workflow.getHandle(id, execution);
  const [{ events }, { historySize }] = await Promise.all([handle.fetchHistory(), handle.describe()]);
  const previous = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  return [...(previous ? await executionsOf(id, previous) : []), { events, historySize }];
}

/** Every payload in a history, as bytes. */
export function payloadsOf(value) {
  if (value instanceof Uint8Array) return [Buffer.from(value)];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(payloadsOf) : [];
}
