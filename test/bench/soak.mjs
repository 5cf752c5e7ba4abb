// 10,000 runs over HTTP in one process must leave its heap, listeners and sockets flat.
import assert from 'node:assert/strict';
import { startContestant, startServer } from './processes.mjs';

const BATCHES = 10;
const RUNS = 1_000;
/** Less than any one object that a run could leave behind, with what it holds. */
const MAX_BYTES_A_RUN = 100;

const server = await startServer();
const { ask, stop } = await startContestant('loopchart', server);
const readings = [];
for (let batch = 1; batch <= BATCHES; batch++) {
  await ask('cpu', { model: 'steps-2', runs: RUNS });
  readings.push({ runs: batch * RUNS, ...(await ask('resources')), sockets: await server.sockets() });
}
stop();
server.stop();
console.table(readings);

// The first batches still compile code.
const [warm, last] = [readings[2], readings.at(-1)];
const growth = (last.heap - warm.heap) / (last.runs - warm.runs);
console.log(
  `Heap: ${(last.heap / warm.heap).toFixed(3)} times what it was after ${warm.runs} runs, ${growth.toFixed(0)} bytes a run.`,
);
assert(growth < MAX_BYTES_A_RUN, 'the heap grows');
assert(last.sockets <= Math.max(...readings.slice(0, 3).map(({ sockets }) => sockets)), 'sockets pile up');
assert(last.listeners <= warm.listeners && last.handles <= warm.handles, 'listeners or handles pile up');
