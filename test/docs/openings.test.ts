// The program that opens the README, the tour and each guide is run as it stands, against the test server.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { transformSync } from 'esbuild';
import { startTestServer } from 'loopchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { pages, root, samples } from './samples.js';

const ANSWER = 'A scripted answer.';
const refund = { action: 'refund', params: { cents: 500 } };

/** The turns before the answer, and what the program then prints. Unless a page is named here, it prints the answer. */
const expected = {
  'add-a-flow': {
    turns: [refund, { action: 'sign_in', params: { pin: '1234' } }, refund],
    prints: 'Refused: refund\nsignedIn: anonymous -> known\naction.refund: known -> refunded\n',
  },
  README: { turns: [refund, { action: 'sign_in' }, refund], prints: 'refunded' },
  'ask-a-person': { turns: [{ action: 'pay', params: { cents: 8000 } }], prints: 'Asked to allow pay { cents: 8000 }' },
  'compose-loops': { turns: [{ action: 'translate', params: { input: 'Night Train' } }] },
  'from-langgraph': { turns: [{ action: 'deploy' }] },
  'from-the-ai-sdk': { turns: [{ action: 'weather', params: { city: 'Oslo' } }] },
  'write-actions': { turns: [{ action: 'stock', params: { item: 'kettle' } }] },
  'debug-a-run': { prints: 'http://127.0.0.1:' },
  'explore-a-loop': { prints: /in 2 moves:\n.*refund.*\n.*dies after the handler.*\n +The flow moves to refunded/ },
  'limit-a-run': { prints: /^exit 0\.\d+/ },
  'replay-and-fork': { prints: /differs[\s\S]*A scripted answer/ },
  'use-your-own-machine': { prints: /review/ },
  // These define or check something, and print nothing.
  'score-a-change': { prints: /^$/ },
  'serve-a-chat': { prints: /^$/ },
  'show-one-run': { prints: /^$/ },
  'test-a-loop': { prints: /^$/ },
  'trace-runs': { prints: /^$/ },
  'use-chat-and-ag-ui': { prints: /^$/ },
};

/** One needs a Temporal server, and the other opens with a config file. */
const notRun = ['docs/guides/run-on-temporal.md', 'docs/guides/offer-loops-over-mcp.md'];

const samplesOf = (path) => samples.filter((sample) => sample.page === path);

function folder() {
  mkdirSync(join(root, '.loopchart'), { recursive: true });
  const dir = mkdtempSync(join(root, '.loopchart', 'opening-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

const node = (args, cwd, env = {}) => promisify(execFile)(process.execPath, args, { cwd, env });

test.each(
  pages.map(({ path }) => path).filter((path) => /^README|^docs\/(tour|guides)/.test(path) && !notRun.includes(path)),
)('%s opens with a program that runs', async (path) => {
  const { turns = [], prints = ANSWER } = expected[path.replace(/^.*\/|\.md$/g, '')] ?? {};
  const left = [...turns];
  const server = await startTestServer(() => left.shift() ?? { answer: ANSWER });
  onTestFinished(() => server.close());
  const cwd = folder();
  const { code } = transformSync(samplesOf(path)[0].code, { loader: 'tsx', jsx: 'automatic' });
  writeFileSync(join(cwd, 'main.mjs'), code);

  const { stdout, stderr } = await node(['main.mjs'], cwd, { OPENAI_BASE_URL: server.baseURL });

  expect(stdout + stderr).toMatch(prints);
  expect(left).toEqual([]);
  server.assertDone();
});

test("the tour's test passes on the tour's loop", async () => {
  const cwd = folder();
  for (const { file, code } of samplesOf('docs/tour.md')) writeFileSync(join(cwd, file), code);
  expect((await node(['--test', '--test-reporter=tap'], cwd)).stdout).toContain('# pass 1');
});
