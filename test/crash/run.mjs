// Usage: node test/crash/run.mjs [kills] [seed] [sabotage], after npm run build. It prints its report as JSON.
import { crashTest } from './crash.mjs';

const [kills = '1000', seed = '20260101', sabotage] = process.argv.slice(2);
if (![kills, seed].every((number) => /^[1-9]\d{0,8}$/.test(number)))
  throw new Error('The number of kills and the seed are whole numbers from 1.');

const report = await crashTest({ kills: Number(kills), seed: Number(seed), sabotage });
console.log(JSON.stringify({ ...report, states: Object.fromEntries(Object.entries(report.states).sort()) }, null, 2));
process.exitCode = report.faults.length > 0 ? 1 : 0;
