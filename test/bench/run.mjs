// Usage: npm run bench -- [scenario …] [--processes N] [--engines a,b] [--recordings FILE]
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { bundleSizes } from './bundles.mjs';
import { cpuOnPostgres, storedInPostgres } from './postgres.mjs';
import { startServer } from './processes.mjs';
import {
  cpuPerField,
  cpuPerStep,
  GIVE_UP_MS,
  heapPerRun,
  repeatedInChat,
  stored,
  timeTo,
  timeToRequest,
} from './scenarios.mjs';
import { cpuPerServedStep, cpuPerServedToken, delayUnderStreams } from './served.mjs';

if (Number.parseInt(process.versions.node, 10) < 24)
  throw new Error('The benchmark needs Node 24 or later, as its peers do.');

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { processes: { type: 'string', default: '3' }, engines: { type: 'string' }, recordings: { type: 'string' } },
});
const chosen = (engines) => engines.filter((engine) => values.engines?.split(',').includes(engine) ?? true);
const plain = chosen(['loopchart', 'loopchart-text', 'floor', 'pi', 'ai', 'langgraph', 'openai-agents', 'mastra']);
const durable = chosen(['loopchart-sqlite', 'langgraph-sqlite']);
const shared = chosen(['loopchart-postgres', 'langgraph-postgres']);
const server = await startServer();

const scenarios = {
  step: {
    title: 'CPU a step, ms',
    engines: plain,
    measure: (engines) => cpuPerStep(engines, server, { steps: 10, runs: 20, warmUps: 10, rounds: 4 }),
  },
  long: {
    title: 'CPU a step in a 200-step run, ms',
    engines: plain,
    measure: (engines) => cpuPerStep(engines, server, { steps: 200, runs: 1, warmUps: 5, rounds: 3 }),
  },
  flow: {
    title: 'CPU a step with a flow, ms',
    engines: chosen(['loopchart-flow', 'loopchart']),
    measure: (engines) => cpuPerStep(engines, server, { steps: 10, runs: 20, warmUps: 10, rounds: 4 }),
  },
  served: {
    title: 'CPU a served token, µs',
    engines: chosen(['loopchart-served', 'loopchart-served-ai-sdk', 'ai-web', 'ai']),
    measure: (engines) =>
      cpuPerServedToken(engines, server, { users: 40, words: 200, msApart: 10, warmUps: 2, rounds: 3 }),
  },
  'served-step': {
    title: 'CPU a served step with a tool call, ms',
    engines: chosen(['loopchart-served', 'loopchart-served-ai-sdk', 'ai-web']),
    measure: (engines) => cpuPerServedStep(engines, server, { users: 20, steps: 10, warmUps: 10, rounds: 4 }),
  },
  streams: {
    title: "The event loop's p99 delay with 1,000 streams, ms",
    engines: chosen(['loopchart-served', 'ai']),
    measure: (engines) =>
      delayUnderStreams(engines, server, { users: 1_000, words: 100, msApart: 100, arrivalMs: 5_000 }),
  },
  heap: {
    title: 'Heap a run with 1,000 waiting, KB',
    engines: plain,
    measure: (engines) => heapPerRun(engines, server),
  },
  field: {
    title: 'CPU for a 200 KB field, ms',
    engines: plain,
    measure: (engines) => cpuPerField(engines, server, { chars: 200_000, rounds: 3 }),
  },
  field4: {
    title: 'CPU for an 800 KB field, ms',
    engines: plain.filter((engine) => engine.startsWith('loopchart')),
    measure: (engines) => cpuPerField(engines, server, { chars: 800_000, rounds: 3 }),
  },
  parallel: {
    title: 'A run with four 500 ms tools in one reply, by the clock, ms',
    engines: chosen(['loopchart', 'ai']),
    measure: (engines) => timeTo('end', engines, server, { model: 'parallel-4', rounds: 5 }),
  },
  handoff: {
    title: 'To the first word of an answer that begins after 300 ms, ms',
    engines: chosen(['loopchart-handoff', 'ai']),
    measure: (engines) => timeTo('firstText', engines, server, { model: 'paced-300', rounds: 5 }),
  },
  chat: {
    title: "Of a 20-message chat's input, what repeats the request before, %",
    engines: chosen(['loopchart', 'loopchart-text']),
    once: true,
    measure: (engines) => repeatedInChat(engines, server, { messages: 20 }),
  },
  start: {
    title: "From a command's start to its first request, ms",
    engines: chosen(['run-default', 'run-module', 'bare-script']),
    measure: (commands) => timeToRequest(commands, server, { rounds: 7 }),
  },
  sqlite: {
    title: 'CPU a step with SQLite, ms',
    engines: durable,
    measure: (engines) => cpuPerStep(engines, server, { steps: 10, runs: 20, warmUps: 10, rounds: 4 }),
  },
  'sqlite-busy': {
    title: 'CPU a step with SQLite and 20 runs at once, ms',
    engines: durable,
    measure: (engines) => cpuPerStep(engines, server, { steps: 10, runs: 20, together: true, warmUps: 10, rounds: 4 }),
  },
  stored: {
    title: 'Stored after 200 steps, KB',
    engines: durable,
    once: true,
    measure: (engines) => stored(engines, server),
  },
  postgres: {
    title: "CPU a step with Postgres, the database's included, ms",
    engines: shared,
    measure: (engines) => cpuOnPostgres(engines, server, { steps: 10, runs: 20, warmUps: 10, rounds: 4 }),
  },
  ...Object.fromEntries(
    [
      ['postgres-stored', 'Stored in Postgres after 5 runs of 200 steps, KB', { steps: 200, runs: 5 }],
      ['postgres-short', 'Stored in Postgres after 100 runs of 10 steps, KB', { steps: 10, runs: 100 }],
      ['postgres-many', 'Stored in Postgres after 1,000 runs of 10 steps, KB', { steps: 10, runs: 1_000 }],
    ].map(([name, title, size]) => [
      name,
      {
        title,
        engines: shared,
        once: true,
        measure: (engines) => storedInPostgres(engines, server, size),
      },
    ]),
  ),
  bundle: {
    title: 'Browser bundle, gzipped, KB',
    engines: plain.filter((engine) => engine !== 'loopchart-text'),
    once: true,
    measure: bundleSizes,
  },
};

function median(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The median of the ratios in each round. The machine's speed drifts, and samples of one round share that drift. */
function compare(ours, theirs) {
  if (ours.length !== theirs.length) return median(ours) / median(theirs);
  return median(ours.map((sample, round) => sample / theirs[round]));
}

function report({ title }, pooled) {
  const figure = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
  const [ours] = Object.values(pooled);
  console.log(`\n${title}`);
  for (const [engine, samples] of Object.entries(pooled)) {
    const value = median(samples);
    const spread = `(${figure(Math.min(...samples))} to ${figure(Math.max(...samples))}, n=${samples.length})`;
    const line = `${figure(value).padStart(7)}  ${spread.padEnd(26)} first/this ${compare(ours, samples).toFixed(3)}`;
    const missing = samples.length === 0 ? 'does not bundle for a browser' : `over ${GIVE_UP_MS / 1_000} s`;
    console.log(`  ${engine.padEnd(20)}${Number.isFinite(value) ? line : missing}`);
  }
}

console.log(`Node ${process.versions.node}, ${availableParallelism()} cores, ${cpus()[0].model}`);
for (const name of positionals.length > 0 ? positionals : [...Object.keys(scenarios), 'bill']) {
  if (name === 'bill') {
    await (await import('./bill/bill.mjs')).reportBill(values.recordings);
    continue;
  }
  const scenario = scenarios[name];
  if (!scenario) throw new Error(`There is no scenario "${name}". Use ${Object.keys(scenarios).join(', ')} or bill.`);
  const pooled = {};
  for (let round = 0; round < (scenario.once ? 1 : Number(values.processes)); round++) {
    const samples = await scenario.measure(scenario.engines.filter((engine) => !pooled[engine]?.includes(Infinity)));
    for (const [engine, more] of Object.entries(samples)) pooled[engine] = [...(pooled[engine] ?? []), ...more];
  }
  report(scenario, pooled);
}
server.stop();
