// What each feature costs through the interface that users call, at a usual size and at ten times that.
// Usage: npm run bench:wide -- [part of a row's name]
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { createRuntime, defineLoop, defineTool } from '../../dist/node/index.js';
import { createHandler } from '../../dist/node/server.js';
import { sqliteStore } from '../../dist/node/sqlite.js';
import { explore, scriptedModel } from '../../dist/node/testing.js';
import { startVisualizer } from '../../dist/node/visualizer.js';
import { longText } from './work.mjs';

const folder = mkdtempSync(join(tmpdir(), 'loopchart-wide-'));
const open = (name) => sqliteStore(join(folder, `${name}.db`));

const lookUp = defineTool({ name: 'look_up', description: 'Look up an order.', execute: () => longText(600) });
const loop = defineLoop({ name: 'support', instruction: 'Help.', actions: [lookUp] });
/** Each run makes one call, and then answers. */
const model = scriptedModel(
  ({ purpose }) => (purpose.iteration === 1 ? { action: 'look_up' } : { answer: longText(400) }),
  { chunkSize: 200, forge: { summarize_history: { summary: longText(800) } } },
);

async function time(work, rounds = 1) {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    await work(round);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[rounds >> 1];
}

function readFrames({ body }) {
  const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  async function until(text) {
    while (!(await reader.read()).value.data.includes(text));
  }
  return { until, close: () => reader.cancel() };
}

function serve(store) {
  const runtime = createRuntime({ model, store });
  const handle = createHandler({ runtime, loops: [loop], authenticate: () => ({ id: 'ada' }) });
  const get = (path) => handle(new Request(`http://localhost${path}`));
  async function say(text) {
    const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify({ text }) };
    const { runId } = await (await handle(new Request('http://localhost/threads/t/messages', init))).json();
    assert.match(await (await get(`/runs/${runId}`)).text(), /"completed"/);
  }
  return { get, say };
}

async function measureThread(messages) {
  const [one, other] = [1, 2].map(() => serve(open(`thread-${messages}`)));
  for (let index = 0; index < messages; index++) await one.say(`Where is order ${index}?`);
  async function paint(query) {
    const frames = readFrames(await other.get(`/threads/t/events${query}`));
    await frames.until(`order ${messages - 1}?`);
    await frames.close();
  }
  const rows = {
    "useThread's first frame": await time(() => paint(''), 9),
    'The same with limit=40': await time(() => paint('?limit=40'), 9),
    'GET /chat/:id': await time(async () => (await other.get('/chat/t')).text(), 9),
    'A message, to its end': await time((round) => one.say(`And parcel ${round}?`), 9),
  };
  const frames = readFrames(await other.get('/threads/t/events'));
  await frames.until('parcel 8?');
  const follow = (round) => Promise.all([one.say(`And box ${round}?`), frames.until('"completed"')]);
  rows["The same, on another server's stream"] = await time(follow, 9);
  await frames.close();
  return rows;
}

async function fillStore(name, runs, optionsFor = () => ({})) {
  const store = open(`${name}-${runs}`);
  const runtime = createRuntime({ model, store });
  for (let index = 0; index < runs; index++) await runtime.run(loop, `Order ${index}.`, optionsFor(index)).result;
  return { store, runtime };
}

async function measurePrune(runs) {
  const { runtime } = await fillStore('prune', runs, (index) => (index % 2 ? { thread: `t${index}` } : {}));
  const prune = async () =>
    assert.deepEqual(await runtime.prune({ before: Date.now() + 1 }), { runs: runs / 2, threads: runs / 2 });
  return { prune: await time(prune) };
}

async function measureView(runs) {
  const { store, runtime } = await fillStore('view', runs);
  const visualizer = await startVisualizer({ store: open(`view-${runs}`), open: false });
  const { origin, search } = new URL(visualizer.url);
  let frames;
  const rows = {
    "The visualizer's list": await time(async () => {
      frames = readFrames(await fetch(`${origin}/events${search}`));
      await frames.until(`Order ${runs - 1}.`);
    }),
  };
  await setTimeout(1_500);
  const before = process.cpuUsage();
  await setTimeout(30_000);
  const { user, system } = process.cpuUsage(before);
  rows['Its CPU a second, while idle'] = (user + system) / 30_000;
  const find = async (text) => (await fetch(`${origin}/search${search}&q=${encodeURIComponent(text)}`)).json();
  rows['Its first search'] = await time(async () => assert.equal((await find(`${runs - 2}.`)).length, 1));
  rows['A later search'] = await time((round) => find(`${round}.`), 5);
  await runtime.run(loop, 'The last.').result;
  await frames.until('The last.');
  await frames.close();
  await visualizer.close();
  store.close();
  return rows;
}

async function measureExplore(orders) {
  const params = { type: 'object', properties: { order: { type: 'number' } } };
  const pay = defineTool({ name: 'pay', description: 'Pay.', params, approval: true, execute: () => 'Paid.' });
  const calls = { pay: Array.from({ length: orders }, (_, order) => ({ order })) };
  const options = { loop: loop.with({ actions: [pay] }), calls, never: () => false, depth: 2 };
  let paths;
  const ms = await time(async () => ({ paths } = await explore(options)));
  return { 'explore, for each path': ms / paths };
}

const parts = {
  'thread, by exchanges': [measureThread, 50, 500],
  'prune, by runs': [measurePrune, 200, 2_000],
  'view, by runs': [measureView, 1_000, 10_000],
  'explore, by calls to try': [measureExplore, 6, 20],
};

try {
  console.log('| | Sizes | Usual, ms | Large, ms | Ratio |\n|---|---|--:|--:|--:|');
  for (const [name, [measure, usual, large]] of Object.entries(parts)) {
    if (!name.includes(process.argv[2] ?? '')) continue;
    // The large size goes first, so that the usual one isn't the one that warms the process up.
    const [more, less] = [await measure(large), await measure(usual)];
    for (const row of Object.keys(less)) {
      const figures = [less[row], more[row], more[row] / less[row]].map((value) => Number(value.toPrecision(2)));
      console.log(`| ${row} | ${usual}, ${large} | ${figures.join(' | ')} |`);
    }
  }
} finally {
  rmSync(folder, { recursive: true });
}
process.exit();
