// Each scenario starts fresh processes, and gives each engine's samples from them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { env, startContestant } from './processes.mjs';
import { input } from './work.mjs';

export const GIVE_UP_MS = 30_000;

export async function withContestants(engines, server, use, databaseOf = undefined) {
  const folder = mkdtempSync(join(tmpdir(), 'loopchart-bench-'));
  const contestants = [];
  try {
    for (const engine of engines)
      contestants.push(await startContestant(engine, server, databaseOf?.(engine) ?? join(folder, `${engine}.db`)));
    const samples = Object.fromEntries(engines.map((engine) => [engine, []]));
    await use(contestants, samples, folder);
    return samples;
  } finally {
    for (const contestant of contestants) contestant.stop();
    rmSync(folder, { recursive: true });
  }
}

/** Milliseconds of CPU a step. The engines take turns, and a different one opens each round. */
export function cpuPerStep(engines, server, { steps, runs, together, warmUps, rounds }) {
  return withContestants(engines, server, async (contestants, samples) => {
    for (let round = 0; round < warmUps + rounds; round++) {
      for (const { engine, ask } of contestants) {
        const ms = await ask('cpu', { model: `steps-${steps}`, runs, together });
        if (round >= warmUps) samples[engine].push(ms / (steps * runs));
      }
      contestants.push(contestants.shift());
    }
  });
}

/** Kilobytes of heap a run, while 1,000 wait for a reply. */
export function heapPerRun(engines, server) {
  const runs = 1_000;
  return withContestants(engines, server, async (contestants, samples) => {
    for (const { engine, ask } of contestants) {
      await ask('cpu', { model: 'steps-1', runs: 30 });
      const before = await ask('heap');
      const full = server.whenFull();
      await ask('begin', { model: `hold-${runs}`, runs });
      await full;
      samples[engine].push(((await ask('heap')) - before) / runs / 1_024);
      server.release();
      await ask('finish');
    }
  });
}

/** Milliseconds of CPU for a run with one long field; Infinity for an engine that was given up on. */
export function cpuPerField(engines, server, { chars, rounds }) {
  return withContestants(engines, server, async (contestants, samples) => {
    for (const { ask } of contestants) await ask('cpu', { model: 'field-4000', runs: 10 });
    for (let round = 0; round < rounds; round++) {
      for (const { engine, ask, stop } of contestants.filter(({ engine }) => !samples[engine].includes(Infinity))) {
        const ms = await Promise.race([
          ask('cpu', { model: `field-${chars}`, runs: 1 }),
          setTimeout(GIVE_UP_MS, Infinity, { ref: false }),
        ]);
        samples[engine].push(ms);
        if (ms === Infinity) stop();
      }
    }
  });
}

/** Kilobytes on disk after one run of 200 steps, once the database is closed. */
export function stored(engines, server) {
  return withContestants(engines, server, async (contestants, samples, folder) => {
    for (const { engine, ask } of contestants) {
      await ask('cpu', { model: 'steps-200', runs: 1 });
      await ask('close');
      const files = readdirSync(folder, { recursive: true }).filter((file) => file.startsWith(engine));
      samples[engine].push(files.reduce((sum, file) => sum + statSync(join(folder, file)).size, 0) / 1_024);
    }
  });
}

/** Milliseconds by the clock, to a run's `firstText` or its `end`. */
export function timeTo(moment, engines, server, { model, rounds }) {
  return withContestants(engines, server, async (contestants, samples) => {
    for (const { ask } of contestants) await ask('cpu', { model: 'steps-1', runs: 30 });
    // The first round opens the connection.
    for (let round = 0; round <= rounds; round++) {
      for (const { engine, ask } of contestants) {
        const times = await ask('clock', { model });
        if (round > 0) samples[engine].push(times[moment]);
      }
    }
  });
}

/** The percentage of all that a chat sends that begins as the request before did, and so can come from a provider's cache. */
export function repeatedInChat(engines, server, { messages }) {
  return withContestants(engines, server, async (contestants, samples) => {
    for (const { engine, ask } of contestants) {
      await ask('cpu', { model: `chat-${messages}`, runs: messages });
      const prompts = await server.prompts();
      let repeated = 0;
      for (const [index, prompt] of prompts.slice(1).entries()) {
        let same = 0;
        while (same < prompt.length && prompt[same] === prompts[index][same]) same++;
        repeated += same;
      }
      samples[engine].push((100 * repeated) / prompts.join('').length);
    }
  });
}

/** Milliseconds by the clock from starting a command until the server has its first request. */
export async function timeToRequest(commands, server, { rounds }) {
  const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));
  const cli = (loop) => [pathOf('../../dist/cli/main.js'), 'run', loop, input, '--model', 'hold-1', '--base-url'];
  const lines = {
    'run-default': cli('default'),
    'run-module': cli(pathOf('start/loop.mjs')),
    'bare-script': [pathOf('start/bare.mjs'), 'hold-1'],
  };
  const cwd = mkdtempSync(join(tmpdir(), 'loopchart-bench-'));
  const samples = Object.fromEntries(commands.map((command) => [command, []]));
  try {
    // The first round makes the store, and fills the caches.
    for (let round = 0; round <= rounds; round++) {
      for (const command of commands) {
        const asked = server.whenFull();
        const start = performance.now();
        const child = spawn(process.execPath, [...lines[command], server.baseURL], { cwd, env, stdio: 'ignore' });
        const ended = once(child, 'exit');
        await Promise.race([asked, ended.then(() => Promise.reject(new Error(`${command} sent no request.`)))]);
        if (round > 0) samples[command].push(performance.now() - start);
        // Node writes its cache of compiled modules only at an orderly exit.
        child.kill(round === 0 ? 'SIGTERM' : 'SIGKILL');
        await ended;
        server.release();
      }
    }
    return samples;
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
