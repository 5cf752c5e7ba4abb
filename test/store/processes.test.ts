import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { createRuntime } from 'loopchart';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { shop, shopModel } from '../fixtures/store/shop.mjs';
import { open, scratch } from './stores.js';

const SCRIPT = fileURLToPath(new URL('process.mjs', import.meta.url));
const newPath = () => join(scratch(), 'new', 'runs.db');

/** `shell` is a script that gets the command as its arguments. */
function other(args, shell) {
  const command = [...(shell ? ['sh', '-c', shell, 'sh'] : []), process.execPath, SCRIPT, ...args];
  const child = spawn(command[0], command.slice(1), { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  onTestFinished(() => child.kill('SIGKILL'));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return { child, exited, said: async () => JSON.parse((await lines.next()).value) };
}

test('a process that parks a run exits by itself, and another answers', async () => {
  const path = newPath();
  const { said, exited } = other(['park', path]);
  const [{ runId, waitId }] = (await said()).waits;
  expect(await exited).toEqual([0, null]);
  const run = await createRuntime({ model: shopModel, store: open(path) }).respond(shop, runId, waitId, {
    approved: true,
  });
  expect((await run.result).answer).toBe('Sold.');
});

test('six processes make one file at the same moment, and take turns on a thread', async () => {
  const path = newPath();
  const inputs = ['a', 'b', 'c', 'd', 'e', 'f'];
  const all = inputs.map((input) => other(['chat', path, input]));
  await Promise.all(all.map(({ said }) => said()));
  for (const { child } of all) child.stdin.end();
  expect(await Promise.all(all.map(({ said }) => said()))).toEqual(inputs.map(() => ({ status: 'completed' })));
  expect(open(path).readThread('t').at(-1).result.vars.facts.toSorted()).toEqual(inputs);
});

function oldStore() {
  const path = join(scratch(), 'runs.db');
  copyFileSync(new URL('../fixtures/store/v1.db', import.meta.url), path);
  return path;
}

test('four processes open a store of format 1 at the same moment', async () => {
  const path = oldStore();
  const all = ['a', 'b', 'c', 'd'].map((input) => other(['chat', path, input]));
  await Promise.all(all.map(({ said }) => said()));
  for (const { child } of all) child.stdin.end();
  for (const { said } of all) expect(await said()).toEqual({ status: 'completed' });
  expect(open(path).readThread('customer')).toEqual(open(oldStore()).readThread('customer'));
});

describe.skipIf(process.platform === 'win32')('on POSIX', () => {
  test.each(['ALTER TABLE', 'DROP TABLE', 'PRAGMA application_id', 'PRAGMA journal_mode'])(
    'a migration that is killed after %s loses nothing',
    async (statement) => {
      const path = oldStore();
      expect(await other(['dieAfter', path, statement]).exited).toEqual([null, 'SIGKILL']);
      const all = (store) => [store.list(), store.read('parked'), store.read('ended'), store.readThread('customer')];
      expect(all(open(path))).toEqual(all(open(oldStore())));
    },
  );

  test('an owner keeps its run while blocked or stopped, under any path, and loses it at once when it dies', async () => {
    const path = newPath();
    const { child, said, exited } = other(['hold', path]);
    await said();
    const link = join(scratch(), 'link.db');
    symlinkSync(path, link);
    const store = open(link);
    expect(store.claim('run:r')).toBeUndefined();
    child.kill('SIGSTOP');
    expect(store.claim('run:r')).toBeUndefined();
    expect(() => store.remove('r')).toThrow('running');
    child.kill('SIGKILL');
    await exited;
    expect(store.claim('run:r')).toBeDefined();
    store.close();
    expect(readdirSync(dirname(path))).toEqual(['runs.db']);
  });

  test.runIf(process.platform === 'linux')('a zombie owns nothing', async () => {
    const path = newPath();
    // `sleep` becomes the owner's parent, and never collects it.
    const pid = await other(['hold', path], '"$@" & exec sleep 60').said();
    const store = open(path);
    process.kill(pid, 'SIGKILL');
    await vi.waitFor(
      () => expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(/State:\s+Z.*Threads:\s+1\n/s),
      20_000,
    );
    expect(store.claim('run:r')).toBeDefined();
  });

  test('when no file may grow, the run stops with a clear error, and goes on later from all that it had', async () => {
    const path = newPath();
    const { said, exited } = other(['fill', path], 'trap "" XFSZ; ulimit -f 300; exec "$@"');
    const stopped = await said();
    await exited;
    expect(stopped).toMatchObject({ reason: 'store_error', error: { message: expect.stringContaining('full') } });
    expect(stopped.vars.facts.length).toBeGreaterThan(2);
    const { status, vars } = await (await createRuntime({ model: shopModel, store: open(path) }).resume(shop, 'r'))
      .result;
    expect(status).toBe('completed');
    // The step that couldn't be stored may have been a handler's end.
    expect(vars.facts).toEqual(expect.arrayContaining(stopped.vars.facts.slice(0, -1)));
  });
});
