// Kills runs of the built package with SIGKILL, and resumes each until it ends.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { sqliteStore } from 'loopchart/sqlite';
import { check, checkThread, cutOffItems } from './check.mjs';

const VICTIM = fileURLToPath(new URL('victim.mjs', import.meta.url));
const MAX_STEPS_A_LIFE = 32;
const MAX_DELAY_MS = 4;
const HANG_MS = 120_000;
const ENDED = ['completed', 'failed', 'cancelled'];

/** The Lehmer generator. The seed fixes when each kill is sent; where it lands also depends on the scheduler. */
function randomFrom(seed) {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** Reads a copy, so that recovering the file is left to the next victim. */
function storedIn(folder) {
  cpSync(join(folder, 'store'), join(folder, 'copy'), { recursive: true });
  const store = sqliteStore(join(folder, 'copy', 'runs.db'));
  const steps = store.read('root')?.steps ?? [];
  const entries = store.readThread('chat');
  store.close();
  rmSync(join(folder, 'copy'), { recursive: true });
  return { steps, entries };
}

async function live(folder, kill, sabotage) {
  const diary = join(folder, 'diary');
  writeFileSync(diary, '');
  const victim = spawn(process.execPath, [VICTIM, join(folder, 'store', 'runs.db'), diary, sabotage], {
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: HANG_MS,
  });
  let ticks = 0;
  victim.stdout.on('data', ({ length }) => {
    ticks += length;
    if (!kill || ticks <= kill.steps || victim.killed) return;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, kill.delayMs);
    victim.kill('SIGKILL');
  });
  const [code, signal] = await once(victim, 'close');
  if (code !== 0 && signal !== 'SIGKILL') throw new Error(`The run failed or hung (${code ?? signal}). See ${folder}.`);
  const lines = readFileSync(diary, 'utf8').split('\n').slice(0, -1);
  return { killed: code !== 0, diary: lines.map((line) => JSON.parse(line)), ...storedIn(folder) };
}

/** Only a kill that leaves a run stored and not ended counts. */
export async function crashTest({ kills, seed, sabotage = '' }) {
  const random = randomFrom(seed);
  const report = { seed, kills: 0, runs: 0, cutOff: 0, states: {}, faults: [] };
  while (report.kills < kills) {
    const folder = mkdtempSync(join(tmpdir(), 'loopchart-crash-'));
    mkdirSync(join(folder, 'store'));
    const lives = [];
    do {
      const kill = { steps: Math.floor(random() * MAX_STEPS_A_LIFE), delayMs: random() * MAX_DELAY_MS };
      const life = await live(folder, report.kills < kills ? kill : undefined, sabotage);
      lives.push(life);
      const last = life.steps.at(-1);
      if (!life.killed || !last || (last.runId === 'root' && ENDED.includes(last.phase))) continue;
      const state = `${last.runId === 'root' ? 'parent' : 'child'} ${last.phase}`;
      report.states[state] = (report.states[state] ?? 0) + 1;
      report.kills++;
    } while (lives.at(-1).killed);
    report.runs++;
    report.cutOff += cutOffItems(lives.at(-1).steps).length;
    report.faults.push(...[...check(lives), ...checkThread(lives)].map((fault) => `run ${report.runs}, ${fault}`));
    rmSync(folder, { recursive: true });
  }
  return report;
}
