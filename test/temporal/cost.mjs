// What a turn costs in a process, with SQLite and on Temporal, with a model that answers at once.
// After `npm run build && node test/temporal/install.mjs`: node test/temporal/cost.mjs [turns] [rounds]
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { createRuntime } from 'loopchart';
import { sqliteStore } from 'loopchart/sqlite';
import { createTemporalRuntime, loopWorker } from 'loopchart/temporal';
import { scriptedModel } from 'loopchart/testing';
import { loopWith, step, stepsThenAnswer } from './loops.mjs';
import { startServer } from './server.mjs';

const [turns = 30, rounds = 5] = process.argv.slice(2).map(Number);
const loop = loopWith({ actions: [step], maxIterations: turns });
const model = scriptedModel(stepsThenAnswer(turns - 1));

const folder = mkdtempSync(join(tmpdir(), 'loopchart-cost-'));
const store = sqliteStore(join(folder, 'runs.db'));
const { address, stop } = await startServer();
Runtime.install({ logger: new DefaultLogger('ERROR') });
const connection = await NativeConnection.connect({ address });
const worker = await Worker.create({ connection, taskQueue: 'cost', ...loopWorker({ loops: [loop], model }) });
const client = new Client({ connection: await Connection.connect({ address }) });
const temporal = createTemporalRuntime({ client, taskQueue: 'cost' });

const ways = {
  'in a process': () => createRuntime({ model }).run(loop),
  'with SQLite': () => createRuntime({ model, store }).run(loop),
  'on Temporal': () => temporal.start(loop),
};
const times = Object.fromEntries(Object.keys(ways).map((way) => [way, []]));

await worker.runUntil(async () => {
  // The three take turns, so that they meet the same machine. Round 0 warms up.
  for (let round = 0; round <= rounds; round++) {
    for (const [way, start] of Object.entries(ways)) {
      const began = performance.now();
      const { status, iterations } = await (await start()).result;
      if (status !== 'completed' || iterations !== turns) throw new Error(`The run ${way} ended as ${status}.`);
      if (round > 0) times[way].push((performance.now() - began) / turns);
    }
  }
});

const medianOf = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];
const base = medianOf(times['in a process']);
const rounded = (value) => Number(value.toPrecision(2));
console.log(`${turns} turns, ${rounds} rounds; Node ${process.version}, ${cpus().length} × ${cpus()[0].model}`);
console.log(`Load average: ${loadavg()[0].toFixed(1)}`);
console.table(
  Object.entries(times).map(([way, list]) => ({
    way,
    'median ms a turn': rounded(medianOf(list)),
    range: `${rounded(Math.min(...list))}–${rounded(Math.max(...list))}`,
    ratio: rounded(medianOf(list) / base),
  })),
);

await Promise.all([client.connection.close(), connection.close()]);
stop();
store.close();
rmSync(folder, { recursive: true });
