// Makes each mistake on the troubleshooting page, and checks that the page quotes the error that it causes.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { createRuntime, defineAction, defineLoop, defineTool, memoryStore, op } from 'loopchart';
import { openaiModel } from 'loopchart/openai';
import { createHandler } from 'loopchart/server';
import { sqliteStore } from 'loopchart/sqlite';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createMachine } from 'xstate';
import { project, root, serve } from '../cli/harness.js';

const loopWith = (config = {}) => defineLoop({ name: 'shop', instruction: 'Help.', ...config });
const look = defineTool({ name: 'look', description: 'Look.', execute: () => 'Nothing.' });
const pay = defineTool({ name: 'pay', description: 'Pay.', approval: true, execute: () => 'Paid.' });
const cashier = loopWith({ actions: [pay] });

/** Returns the message of the error that `work` throws. */
async function thrownBy(work) {
  try {
    await work();
  } catch (error) {
    return error.message;
  }
  throw new Error('Nothing was thrown.');
}

/** Runs a loop that must fail, and returns its error's message. */
async function failure(config, model = scriptedModel(), options = {}) {
  const { status, error } = await createRuntime({ model }).run(loopWith(config), 'Hello.', options).result;
  expect(status).toBe('failed');
  return error.message;
}

function askServer(baseURL, options = {}) {
  vi.stubEnv('OPENAI_API_KEY', '');
  onTestFinished(() => vi.unstubAllEnvs());
  return failure({ maxAttempts: 1 }, openaiModel({ model: 'my-model', baseURL, ...options }));
}

const refusingServer = () => serve(() => ({ status: 401, body: { error: { message: 'Bad key.' } } }));

/** Starts a stored run, and returns once it waits for an approval. */
async function waitingRun() {
  const options = { model: scriptedModel([{ action: 'pay' }, { answer: 'Done.' }]), store: memoryStore() };
  const runtime = createRuntime(options);
  const [wait] = (await runtime.run(cashier, 'Pay.').settled).waits;
  return { options, wait };
}

/** Returns a function that posts to a new handler, and resolves to the response's status and JSON. */
function handlerWith(options = {}, model = scriptedModel(() => ({ action: 'pay' }))) {
  const { runtime = createRuntime({ model, store: memoryStore() }) } = options;
  const handler = createHandler({ runtime, loops: [cashier], authenticate: () => ({ id: 'ann' }), ...options });
  return async (path, body = { text: 'Pay.' }, headers = {}) => {
    const request = new Request(`http://app.test${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { 'content-type': 'application/json', ...headers },
      body: body && JSON.stringify(body),
    });
    const response = await handler(request);
    return { status: response.status, body: response.status === 204 ? undefined : await response.json() };
  };
}

const MESSAGES = '/threads/one/messages';
const refusal = (response) => response.then(({ status, body }) => `${status} ${body.message}`);

/** Sends a message, and returns a function that approves the wait that it leads to. */
async function approvalAt(send) {
  const { runId } = (await send(MESSAGES)).body;
  const { waitId } = await vi.waitUntil(async () => (await send('/threads/one', null)).body.waits[0], 10_000);
  return () => send(`/runs/${runId}`, { type: 'respond', waitId, response: { approved: true } });
}

/** Each key is a message as the page quotes it, where `…` stands for any text. */
const mistakes = {
  'No model is set.': async () => (await createRuntime({}).run(loopWith(), 'Hello.').result).error.message,
  'the base URL must start with http:// or https://': () =>
    thrownBy(() => openaiModel({ model: 'my-model', baseURL: 'localhost:8080' })),
  'The connection failed: connect ECONNREFUSED': async () => {
    const server = await serve();
    await server.close();
    return askServer(server.baseURL);
  },
  "Check the model's name and the base URL": async () => {
    const server = await serve(() => ({ status: 404, body: 'Not Found' }));
    return askServer(server.baseURL.replace('/v1', ''));
  },
  '… at …: 401': async () => askServer((await refusingServer()).baseURL, { apiKey: 'a-wrong-key' }),
  'No key was sent.': async () => askServer((await refusingServer()).baseURL),

  'has the unknown option "…"': () => thrownBy(() => loopWith({ maxTurns: 5 })),
  'is not a schema': () =>
    thrownBy(() =>
      defineAction({ name: 'a', description: 'A.', params: { id: v.string() }, handle: () => op.Continue() }),
    ),
  "which JSON can't hold": () => thrownBy(() => loopWith({ vars: { seen: new Set() } })),
  'is not a usable template': () => thrownBy(() => loopWith({ instruction: 'Help {{ vars.name' })),
  'names "action.…", but the loop has no such action': () =>
    thrownBy(() => loopWith({ flow: createMachine({ on: { 'action.refund': {} } }) })),
  'but a flow has to be pure': () =>
    thrownBy(() =>
      loopWith({ flow: createMachine({ initial: 'open', states: { open: { after: { 10: 'shut' } }, shut: {} } }) }),
    ),

  'needs "…" in its deps': () => failure({ needs: ['db'] }),
  'has no option "…"': () => failure({}, undefined, { options: { dir: '.' } }),
  '"…" is not defined; the names here are': () => failure({ vars: { total: 0 }, reactive: '{{ total }}' }),
  'has no child "…"': () => failure({ init: () => op.Spawn({ loop: loopWith({ name: 'helper' }), input: 'Go.' }) }),
  "doesn't fit the context of": () =>
    failure({ instruction: 'Help them. '.repeat(5_000) }, scriptedModel([], { contextTokens: 2_000 })),
  'The limit of … turns is reached.': () =>
    failure({ actions: [look], maxIterations: 1 }, scriptedModel([{ action: 'look' }])),
  'The model kept repeating': () =>
    failure(
      { actions: [look], spin: { judge: false } },
      scriptedModel(() => ({ action: 'look' })),
    ),
  'No usable reply in … attempts.': () =>
    failure(
      {},
      scriptedModel(() => 'Sure, I can help!'),
    ),
  'The script has no reply for': () => failure({}),

  'This needs stored runs.': async () => {
    const runtime = createRuntime({});
    return thrownBy(() => runtime.respond(cashier, 'run', 'wait', { approved: true }));
  },
  'createHandler needs a runtime with a "store".': () => thrownBy(() => handlerWith({ runtime: createRuntime({}) })),
  'no longer fits the run': async () => {
    const { options, wait } = await waitingRun();
    return thrownBy(() => createRuntime(options).resume(loopWith(), wait.runId));
  },
  'which is newer than the … that this release reads': async () => {
    const path = join(project().dir, 'runs.db');
    await sqliteStore(path).close();
    const database = new DatabaseSync(path);
    database.exec('PRAGMA user_version = 99');
    database.close();
    return thrownBy(() => sqliteStore(path));
  },

  '401 Sign in first.': () => refusal(handlerWith({ authenticate: () => undefined })(MESSAGES)),
  '403 A page of another origin may not do this': () =>
    refusal(handlerWith()(MESSAGES, undefined, { origin: 'http://other.test' })),
  '403 You may not decide this approval.': async () => refusal((await approvalAt(handlerWith()))()),
  '404 There is no such route. …': () => refusal(handlerWith()(`/api${MESSAGES}`)),
  '404 There is no such thread.': () => refusal(handlerWith()('/threads/one', null)),
  '409 No wait "…" is open': async () => {
    const approve = await approvalAt(handlerWith({ mayApprove: () => true }));
    await approve();
    return refusal(approve());
  },
  '429 Too many messages are waiting': async () => {
    const slow = new Promise((resolve) => onTestFinished(() => resolve({ answer: 'Done.' })));
    const send = handlerWith(
      { limits: { queued: 1 } },
      scriptedModel(() => slow),
    );
    await send(MESSAGES);
    await send(MESSAGES);
    return refusal(send(MESSAGES));
  },
  '500 Something went wrong on the server.': () =>
    refusal(handlerWith({ authenticate: () => Promise.reject(new Error('No database.')), onError() {} })(MESSAGES)),

  'loopchart/postgres needs pg.': () => {
    // A copy of the package that has its dependencies, but none of its optional peers.
    const { dir } = project({ installed: false });
    for (const path of ['package.json', 'dist/node']) cpSync(join(root, path), join(dir, path), { recursive: true });
    for (const name of Object.keys(JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).dependencies)) {
      const link = join(dir, 'node_modules', name);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(join(root, 'node_modules', name), link);
    }
    const args = ['--input-type=module', '-e', "import 'loopchart/postgres'"];
    const { stderr } = spawnSync(process.execPath, args, { cwd: dir, env: {}, encoding: 'utf8' });
    // Node also prints the line of source that threw.
    return /^Error: .*/m.exec(stderr)?.[0] ?? stderr;
  },
  "Node … can't run TypeScript.": async () => {
    const { cli, dir } = project();
    writeFileSync(join(dir, 'shop.ts'), 'export default 1 as number;');
    const env = process.features.typescript ? { NODE_OPTIONS: '--no-experimental-strip-types' } : {};
    return (await cli(['run', './shop.ts', 'Hello.'], { env })).stderr;
  },
  'There is no loop "…".': async () => (await project().cli(['run', 'my-loop', 'Hello.'])).stderr,
};

test.each(Object.keys(mistakes))('a mistake gives: %s', async (quote) => {
  const parts = quote.split('…').map((part) => part.replace(/[^\w ]/g, '\\$&'));
  expect(await mistakes[quote]()).toMatch(new RegExp(parts.join('.+')));
});

test('the page lists exactly these errors', () => {
  const page = readFileSync(join(root, 'docs/troubleshooting.md'), 'utf8');
  const listed = [...page.matchAll(/^\| (?!Message \|)(.*?) \|/gm)].map(([, cell]) => cell.replaceAll('`', ''));
  expect(listed).toEqual(Object.keys(mistakes));
});
