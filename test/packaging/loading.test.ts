// These tests load the built package, so `npm run build` comes first.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';

const root = join(import.meta.dirname, '../..');
const { exports, dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const entryPoints = Object.keys(exports).flatMap((path) => (exports[path].node ? `loopchart${path.slice(1)}` : []));

const node = async (cwd, ...args) => (await promisify(execFile)(process.execPath, args, { cwd, env: {} })).stdout;

function emptyFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'loopchart-packaging-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

const requireEach = (names, load = 'require') =>
  `Promise.all(${JSON.stringify(names)}.map(async (name) => {
    try { return Object.keys(await ${load}(name)).length > 0 } catch (error) { return error.message }
  })).then((results) => console.log(JSON.stringify(results)))`;

test('require() gives every entry point', async () => {
  // Temporal's SDK isn't among the dev dependencies. The next test shows that its entry point gets as far as needing it.
  const names = entryPoints.filter((name) => name !== 'loopchart/temporal');
  expect(JSON.parse(await node(root, '--input-type=commonjs', '-e', requireEach(names)))).toEqual(
    names.map(() => true),
  );
});

test.each(['require', 'import'])('without its peer, %s() of an entry point says what to install', async (load) => {
  const folder = emptyFolder();
  for (const path of ['package.json', 'dist/node']) cpSync(join(root, path), join(folder, path), { recursive: true });
  for (const name of Object.keys(dependencies)) {
    mkdirSync(dirname(join(folder, 'node_modules', name)), { recursive: true });
    symlinkSync(join(root, 'node_modules', name), join(folder, 'node_modules', name));
  }
  const peers = { postgres: 'pg', otel: '@opentelemetry/api', react: 'react', temporal: '@temporalio/client' };
  const program = requireEach(
    Object.keys(peers).map((entry) => `loopchart/${entry}`),
    load,
  );
  expect(JSON.parse(await node(folder, '--input-type=commonjs', '-e', program))).toEqual(
    Object.values(peers).map((peer) => expect.stringContaining(`npm install ${peer}`)),
  );
});

const APP = `
  import { createRuntime, defineLoop } from 'loopchart';
  import { logAnalyze } from 'loopchart/loops';
  import { nodeListener } from 'loopchart/node';
  import { openaiModel } from 'loopchart/openai';
  import { createHandler } from 'loopchart/server';
  import { scriptedModel } from 'loopchart/testing';
  const model = scriptedModel([{ answer: 'Hi.' }]);
  const loop = defineLoop({ name: 'a', instruction: 'Help {{ vars.who | upper }}.', vars: { who: 'me' } });
  globalThis.kept = [logAnalyze, nodeListener, openaiModel, createHandler];
  createRuntime({ model }).run(loop, 'Go.').result.then(() => console.log(model.prompts[0]));`;
const PEERS = `
  import { traceRuns } from 'loopchart/otel';
  import { postgresStore } from 'loopchart/postgres';
  globalThis.peers = [traceRuns(), postgresStore];`;

test.each([
  ['cjs', ['module'], APP + PEERS],
  ['esm', ['module'], APP],
  ['cjs', [], APP + PEERS],
])(
  'an app with a template runs as one %s file, bundled with the conditions %j',
  async (format, conditions, contents) => {
    const folder = emptyFolder();
    const outfile = join(folder, format === 'cjs' ? 'app.cjs' : 'app.mjs');
    const options = { bundle: true, platform: 'node', tsconfigRaw: {}, logLevel: 'error' };
    await build({ ...options, stdin: { contents, resolveDir: root }, format, conditions, outfile });
    expect(await node(folder, outfile)).toContain('Help ME.');
  },
);

test('a server that only awaits its stored runs never loads RxJS, which takes longer to load than the engine', async () => {
  const program = `
    const { createRuntime, defineLoop } = require('loopchart');
    const { createHandler } = require('loopchart/server');
    const { sqliteStore } = require('loopchart/sqlite');
    const { scriptedModel } = require('loopchart/testing');
    const hasRxjs = () => Object.keys(require.cache).some((path) => path.includes('rxjs/dist'));
    const runtime = createRuntime({ model: scriptedModel([{ answer: 'Hi.' }]), store: sqliteStore(process.argv[1]) });
    const loop = defineLoop({ name: 'a', instruction: 'Help.' });
    createHandler({ runtime, loops: [loop], authenticate: () => ({ id: 'ann' }) });
    const run = runtime.run(loop, 'Go.', { thread: 't' });
    run.result.then(({ answer }) => console.log(answer, hasRxjs(), run.events$ && hasRxjs()));`;
  expect(await node(root, '--input-type=commonjs', '-e', program, join(emptyFolder(), 'runs.db'))).toBe(
    'Hi. false true\n',
  );
});

test("events$ is an Observable of the app's own RxJS, for which no operator is loaded", async () => {
  const program = `
    const { createRuntime, defineLoop } = require('loopchart');
    const { scriptedModel } = require('loopchart/testing');
    const runtime = createRuntime({ model: scriptedModel([{ answer: 'Hi.' }]) });
    const { events$ } = runtime.run(defineLoop({ name: 'a', instruction: 'Help.' }), 'Go.');
    const hasOperators = Object.keys(require.cache).some((path) => /rxjs.*operators/.test(path));
    console.log(hasOperators, events$ instanceof require('rxjs').Observable);`;
  expect(await node(root, '--input-type=commonjs', '-e', program)).toBe('false true\n');
});
