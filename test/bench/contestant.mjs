// One engine in one process. It does what its parent asks, checks that the work was done, and reports the cost.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { getActiveResourcesInfo } from 'node:process';
import { answer, longText, SLOW_TOOL_MS } from './work.mjs';

const [engine, baseURL, database] = process.argv.slice(2);
const { create, createListener } = await import(`./engines/${engine}.mjs`);

const seen = { calls: 0, chars: 0, saved: '', firstTextAt: undefined };
const handlers = {
  add({ a, b }) {
    seen.calls++;
    return String(a + b);
  },
  save({ text }) {
    seen.calls++;
    seen.saved = text;
    return 'Saved.';
  },
};
const slowHandlers = {
  ...handlers,
  add: (args) => new Promise((resolve) => setTimeout(() => resolve(handlers.add(args)), SLOW_TOOL_MS)),
};
const onText = (text) => {
  if (text) seen.firstTextAt ??= performance.now();
  seen.chars += text.length;
};

const runners = new Map();
const urls = new Map();
const delays = monitorEventLoopDelay({ resolution: 5 });
let inFlight;

async function play(model, runs, together = false) {
  const [kind, size] = model.split('-');
  const setting = { baseURL, model, handlers: kind === 'parallel' ? slowHandlers : handlers, onText, database };
  if (!runners.has(model)) runners.set(model, create({ ...setting, thread: kind === 'chat' ? model : undefined }));
  const run = async () => assert.equal(await runners.get(model)(), answer);
  const steps = { steps: Number(size), field: 2, hold: 1, parallel: 2, paced: 1, chat: 2 }[kind];
  Object.assign(seen, { calls: 0, chars: 0, saved: '', firstTextAt: undefined });
  if (together) await Promise.all(Array.from({ length: runs }, run));
  else for (let index = 0; index < runs; index++) await run();
  assert.equal(seen.calls, runs * (kind === 'parallel' ? Number(size) : steps - 1));
  assert(seen.chars >= runs * steps * answer.length, 'the text was not streamed');
}

async function settledHeap() {
  for (let round = 0; round < 3; round++) {
    await new Promise((resolve) => setTimeout(resolve, 20));
    globalThis.gc();
  }
  return process.memoryUsage().heapUsed;
}

const commands = {
  /** Milliseconds of CPU, on all of the process's threads. */
  async cpu({ model, runs, together }) {
    const before = process.cpuUsage();
    await play(model, runs, together);
    const { user, system } = process.cpuUsage(before);
    if (model.startsWith('field')) assert.equal(seen.saved, longText(Number(model.split('-')[1])));
    return (user + system) / 1_000;
  },
  /** Milliseconds by the clock, to a run's first text and to its end. */
  async clock({ model }) {
    const start = performance.now();
    await play(model, 1);
    return { firstText: seen.firstTextAt - start, end: performance.now() - start };
  },
  /** Gives the URL of a server with the engine's chat route. */
  async serve({ model }) {
    if (!urls.has(model)) {
      const server = createServer(createListener({ baseURL, model, handlers, database }));
      await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 2_048 }), 'listening');
      urls.set(model, `http://127.0.0.1:${server.address().port}`);
    }
    return urls.get(model);
  },
  cpuSoFar() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1_000;
  },
  watchDelay: () => delays.enable(),
  delay: () => delays.percentile(99) / 1e6,
  heap: settledHeap,
  begin({ model, runs }) {
    inFlight = play(model, runs, true);
  },
  finish: () => inFlight,
  async resources() {
    const listeners = process.eventNames().reduce((sum, name) => sum + process.listenerCount(name), 0);
    return { heap: await settledHeap(), listeners, handles: getActiveResourcesInfo().length };
  },
  async close() {
    for (const runner of runners.values()) await runner.close?.();
  },
};

process.on('message', async ({ command, ...args }) => process.send({ value: await commands[command](args) }));
process.on('disconnect', () => process.exit());
process.send({});
