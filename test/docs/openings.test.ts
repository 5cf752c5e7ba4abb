// The program that opens the README, the tour and each guide is run as it stands, against the test server. It has to
// print what its page says that it prints.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { transformSync } from 'esbuild';
import { startTestServer } from 'loopchart/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { needsTemporal, pages, root, samples } from './samples.js';

const call = (action, params = {}) => ({ action, params });
const answer = (text) => ({ answer: text });
const refund = call('refund', { cents: 500 });
const sky = answer('Air scatters blue light the most.');

/** The batch's children ask side by side, so each is answered by what its request holds. */
function payClaim({ messages }) {
  if (messages.some(({ role }) => role === 'assistant')) return answer('Paid.');
  return call('pay', { dollars: Number(/(?:Hotel|Flight|Taxi) \$(\d+)/.exec(JSON.stringify(messages))[1]) });
}

/** The model's replies, by page. A page that isn't here calls no model. */
const scripts = {
  README: [refund, call('sign_in'), refund, answer('Refunded.')],
  tour: [answer('The total is 176.50.')],
  'add-a-flow': [refund, call('sign_in', { pin: '1234' }), refund, answer('Refunded.')],
  'add-guards': [answer('Yes, 4242424242424242 is a Visa.'), answer('Yes, it is a Visa.')],
  'add-tools-and-skills': [
    call('search_capabilities', { query: 'clock' }),
    call('load_capability', { name: 'now' }),
    call('now'),
    answer('It is noon.'),
  ],
  'ask-a-person': [call('pay', { cents: 8000 }), answer('I paid the gas bill.')],
  'choose-a-model': [sky],
  'compose-loops': [
    call('translate', { input: 'Night Train' }),
    answer('Train de nuit'),
    answer('Call it "Train de nuit".'),
  ],
  'debug-a-run': [sky],
  'from-langgraph': [call('deploy'), answer('Deployed.')],
  'from-the-ai-sdk': [call('weather', { city: 'Oslo' }), answer('Yes, it is raining.')],
  // The customer's model guesses the action's name. Each answer tells whether the handler ran.
  'give-each-user-their-tools': [
    call('refund'),
    ({ messages }) => answer(JSON.stringify(messages).includes('Paid.') ? 'Paid.' : "I can't give refunds."),
    call('refund'),
    ({ messages }) => answer(JSON.stringify(messages).includes('Paid.') ? 'The order is refunded.' : 'Not paid.'),
  ],
  'hold-a-conversation': [answer('Oslo and Bergen.'), answer('Bergen is a rainy port.')],
  'limit-a-run': [sky],
  'replay-and-fork': [sky, answer('Arr, the air scatters blue light.')],
  'review-a-batch': payClaim,
  'score-a-change': [answer('You have 30 days.'), answer('30 days.')],
  'serve-a-chat': () => answer('How can I help?'),
  'show-one-run': [answer('Sales doubled in June.')],
  'stream-a-run': [answer('The grey sea folds and folds again.')],
  'survive-a-crash': [call('charge'), call('ship'), answer('It has shipped.')],
  'trace-runs': [sky],
  'use-chat-and-ag-ui': [answer('Hi!')],
  'use-hooks': [answer('It is Monday.')],
  'use-your-own-machine': [answer('Search is faster.')],
  'write-actions': [call('stock', { item: 'kettle' }), answer('Yes, we have 3 kettles.')],
};
const forge = { judge: { score: 1, reason: 'It is polite.' } };

/** What differs from run to run, or with the prompt's length, by page. It is taken out of both the page's output and the real one. */
const varying = {
  'debug-a-run': /(?<=127\.0\.0\.1:)\d+|(?<=token=)\w+/g,
  'limit-a-run': /(?<=0\.00)\d/g,
  'replay-and-fork': /(?<=The run ")\w+/g,
  'score-a-change': /\d+ +- +[\d.]+s$/gm,
  'serve-a-chat': /(?<="runId":")[^"]+|(?<="updatedAt":)\d+/g,
  'use-chat-and-ag-ui': /\w+(?=:text:)/g,
};

const guides = pages.filter(({ path }) => /^docs\/(tour|guides)/.test(path));
const samplesOf = (path) => samples.filter((sample) => sample.page === path);
const run = promisify(execFile);

/** The first sample, and what the page has around it up to the output. */
function readOpening({ path, text }) {
  const [sample] = samplesOf(path);
  const [before, after] = text.split(sample.code);
  const [, commands, output] =
    /^```\n\n(?:(?:.+\n\n)?```sh\n([^`]*)```\n\n)?It prints.*\n\n```text\n([\s\S]*?)^```/m.exec(after) ?? [];
  return {
    sample,
    commands,
    output,
    config: /^```json\n([^`]*)```/m.exec(before)?.[1],
    isServer: before.includes('start it with `node'),
  };
}

function makeFolder() {
  mkdirSync(join(root, '.loopchart'), { recursive: true });
  const dir = mkdtempSync(join(root, '.loopchart', 'opening-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

/** The environment of a project that has installed loopchart: `npx loopchart` is the built command. */
function makeEnv(cwd, baseURL) {
  const npx = `[ "$1" = --no ] && shift\nshift\nexec node "${join(root, 'dist/cli/main.js')}" "$@"`;
  writeFileSync(join(cwd, 'npx'), `#!/bin/sh\n${npx}\n`, { mode: 0o755 });
  const PATH = [cwd, dirname(process.execPath), process.env.PATH].join(delimiter);
  return { PATH, HOME: cwd, OPENAI_BASE_URL: baseURL };
}

async function findFreePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

/** Starts a sample that listens, and gives a function that presses Ctrl-C and returns what it has printed. */
async function startSample(file, port, options) {
  const child = spawn(process.execPath, [file], options);
  const closed = once(child, 'close');
  onTestFinished(() => void child.kill('SIGKILL'));
  let printed = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (printed += text));
  await vi.waitFor(() => once(connect(port, '127.0.0.1').end(), 'connect'), { timeout: 30_000 });
  return async () => {
    child.kill('SIGINT');
    await closed;
    return printed;
  };
}

/** Does what the page tells its reader to do, and gives all that is printed. */
async function follow(page, script) {
  const { sample, commands, config, isServer } = readOpening(page);
  const model = await startTestServer(script, { forge });
  onTestFinished(() => model.close());
  const cwd = makeFolder();
  const options = { cwd, env: makeEnv(cwd, model.baseURL) };
  const port = await findFreePort();
  const onFreePort = (text) => text.replace(/\b3000\b/g, String(port));
  const file = sample.file.endsWith('.mjs') ? sample.file : 'main.mjs';
  writeFileSync(join(cwd, file), transformSync(onFreePort(sample.code), { loader: 'ts' }).code);
  if (config) writeFileSync(join(cwd, 'mcp.json'), config);

  const stop = isServer ? await startSample(file, port, options) : undefined;
  const typed = commands ?? (isServer ? '' : `exec node ${file}`);
  const { stdout } = await run('sh', ['-ec', `exec 2>&1\n${onFreePort(typed)}`], { ...options, timeout: 50_000 }).catch(
    (error) => expect.fail(`${error.message}\n${error.stdout}`),
  );
  const printed = stdout + ((await stop?.()) ?? '');
  model.assertDone();
  return printed;
}

test.each(guides)('$path opens with one sentence, and shows what its first sample prints', (page) => {
  const [title, sentence] = page.text.split('\n\n');
  expect(title).toMatch(/^# .+$/);
  expect(sentence).toMatch(/^[A-Z].+\.$/);
  expect(sentence).not.toMatch(/[.?!] |^Save this/);
  expect(readOpening(page).output).toBeTruthy();
});

// The Temporal guide needs Temporal's server.
test.each(guides.filter(({ path }) => !needsTemporal(samplesOf(path)[0])))(
  '$path prints what it says',
  async (page) => {
    const name = page.path.replace(/^.*\/|\.md$/g, '');
    const steady = (text) => (varying[name] ? text.replace(varying[name], '…') : text).trim();
    expect(steady(await follow(page, scripts[name]))).toBe(steady(readOpening(page).output));
  },
);

test("the README's program runs", async () => {
  expect(await follow(pages[0], scripts.README)).toContain('refunded');
});

test("the tour's test passes on the tour's loop", async () => {
  const cwd = makeFolder();
  for (const { file, code } of samplesOf('docs/tour.md')) writeFileSync(join(cwd, file), code);
  const { stdout } = await run(process.execPath, ['--test', '--test-reporter=tap'], { cwd, env: {} });
  expect(stdout).toContain('# pass 1');
});
