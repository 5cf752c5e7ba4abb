// Each engine has a Postgres server of its own, with default settings, so that all that a server does is that engine's.
import { readdirSync, readFileSync } from 'node:fs';
import { startPostgres } from '../postgres/server.mjs';
import { withContestants } from './scenarios.mjs';

const MS_PER_TICK = 10;

async function withDatabases(engines, server, use) {
  const databases = {};
  try {
    for (const engine of engines) databases[engine] = await startPostgres();
    const play = (contestants, samples) => use(contestants, samples, databases);
    return await withContestants(engines, server, play, (engine) => databases[engine].url);
  } finally {
    for (const database of Object.values(databases)) database.stop();
  }
}

/** Milliseconds of CPU of a server's processes, those that have ended included. It needs Linux. */
function cpuOf(database) {
  const main = String(database.pid());
  let ticks = 0;
  for (const pid of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    try {
      const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
      if (pid === main || fields[1] === main) for (const field of fields.slice(11, 15)) ticks += Number(field);
    } catch {
      // It has just ended.
    }
  }
  return ticks * MS_PER_TICK;
}

/** Milliseconds of CPU a step, in the engine's process and its database together. */
export function cpuOnPostgres(engines, server, { steps, runs, warmUps, rounds }) {
  return withDatabases(engines, server, async (contestants, samples, databases) => {
    for (let round = 0; round < warmUps + rounds; round++) {
      for (const { engine, ask } of contestants) {
        const before = cpuOf(databases[engine]);
        const ms = await ask('cpu', { model: `steps-${steps}`, runs });
        if (round >= warmUps) samples[engine].push((ms + cpuOf(databases[engine]) - before) / (steps * runs));
      }
      contestants.push(contestants.shift());
    }
  });
}

/** Kilobytes of tables and indexes, with no vacuum asked for. */
export function storedInPostgres(engines, server, { steps, runs }) {
  return withDatabases(engines, server, async (contestants, samples, databases) => {
    for (const { engine, ask } of contestants) {
      await ask('cpu', { model: `steps-${steps}`, runs });
      await ask('close');
      const [{ bytes }] = await databases[engine].query(
        'SELECT sum(pg_total_relation_size(relid)) AS bytes FROM pg_stat_user_tables',
      );
      samples[engine].push(bytes / 1_024);
    }
  });
}
