// Each scenario starts fresh processes, and gives each engine's samples from them.
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { startContestant } from './processes.mjs';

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
export function cpuPerStep(engines, server, { steps, runs, warmUps, rounds }) {
  return withContestants(engines, server, async (contestants, samples) => {
    for (let round = 0; round < warmUps + rounds; round++) {
      for (const { engine, ask } of contestants) {
        const ms = await ask('cpu', { model: `steps-${steps}`, runs });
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
