// What each engine's requests would cost, over the same recorded conversations.
import assert from 'node:assert/strict';
import { ai, loopchart } from './engines.mjs';
import { startProvider } from './provider.mjs';
import { longRun, readRecordings } from './recordings.mjs';

const SOURCE =
  'Pass --recordings FILE, where FILE is historical_trajectories/gpt-4o-airline.json from https://github.com/sierra-research/tau-bench';
const LONG_RUN_TURNS = 139;
const MAX_UNASKED_SHARE = 0.01;

/** Plays the conversations through one engine, and checks that it ran every call and gave every answer unchanged. */
async function play(engine, { instruction, tools, conversations, isClaude }, settings) {
  const provider = await startProvider();
  const ran = [];
  function execute(name, params) {
    ran.push([name, params]);
    const { result } = provider.step;
    if (result.startsWith('Error')) throw new Error(result);
    return result;
  }
  const open = engine({ baseURL: provider.baseURL, instruction, tools, execute, isClaude }, settings);
  for (const [index, exchanges] of conversations.entries()) {
    const send = open(`thread-${index}`);
    for (const { text, steps } of exchanges) {
      provider.script = [...steps];
      assert.equal((await send(text))?.trim(), steps.at(-1).text.trim());
      const calls = steps.flatMap(({ call }) => (call ? [[call.name, JSON.parse(call.arguments)]] : []));
      assert.deepEqual(ran.splice(0), calls);
    }
  }
  provider.close();
  return { bill: provider.meter.bill, turns: provider.turns, unasked: provider.unasked };
}

export async function reportBill(path) {
  console.log("\nThe bill, as a share of the AI SDK's");
  if (!path) return console.log(`  Not measured. ${SOURCE}`);
  const recorded = readRecordings(path);
  const long = { ...recorded, conversations: longRun(recorded, LONG_RUN_TURNS) };
  const onRequest = { ...recorded, isClaude: true };
  const rows = [
    [`${recorded.conversations.length} conversations, tools`, recorded, {}, 1.04],
    ['The same, text', recorded, { protocol: 'text' }],
    ['The same, cached only on request', onRequest, {}],
    [`One run of ${LONG_RUN_TURNS} turns`, long, {}],
    ['The same, compactAt: 16_000', long, { compactAt: 16_000 }, 0.5],
  ];
  const verdict = (value, target) => `target ${target}: ${value <= target ? 'met' : 'MISSED'}`;
  const theirs = new Map();
  for (const [title, work, settings, target] of rows) {
    if (!theirs.has(work)) theirs.set(work, await play(ai, work));
    const { bill, turns, unasked } = await play(loopchart, work, settings);
    const share = bill / theirs.get(work).bill;
    console.log(`  ${title.padEnd(36)}${share.toFixed(3)}  ${target ? verdict(share, target) : ''}`);
    const count = Object.values(unasked).reduce((sum, calls) => sum + calls, 0);
    const goal = title === rows[0][0] ? verdict(count, Math.floor(turns * MAX_UNASKED_SHARE)) : '';
    console.log(`    ${count} unasked calls beside ${turns} turns ${JSON.stringify(unasked)}  ${goal}`);
  }
}
