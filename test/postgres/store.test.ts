import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, defineTool, op } from 'loopchart';
import { postgresStore } from 'loopchart/postgres';
import { scriptedModel, storeContract } from 'loopchart/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { action, gate, loopWith, noting, play } from '../engine/harness.js';
import { expectExactFilters, stepOf, summaryOf } from '../store/stores.js';
import { open, poolOf, processOf, until, useServer } from './harness.js';
import { folderOf, freePort, unprivileged } from './server.mjs';

const server = await useServer();

async function poolerOf(url) {
  const [user, port] = [unprivileged(), await freePort()];
  const settings = `[databases]\n* = host=127.0.0.1 port=${server.port} user=postgres\n[pgbouncer]
listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n`;
  writeFileSync(join(user.cwd, 'pgbouncer.ini'), settings);
  const pooler = spawn(join(folderOf('pgbouncer'), 'pgbouncer'), ['pgbouncer.ini'], { ...user, stdio: 'ignore' });
  onTestFinished(async () => {
    pooler.kill('SIGKILL');
    await once(pooler, 'exit');
    rmSync(user.cwd, { recursive: true });
  });
  const pooled = Object.assign(new URL(url), { port }).href;
  await until(() => server.query('SELECT', pooled));
  return pooled;
}

describe.each([
  ['a URL and a pool', (url) => [open(url), open(poolOf(url))]],
  [
    'serializable transactions and a schema of its own',
    (url) =>
      [1, 10].map((max) =>
        open(poolOf(url, { max, options: '-c default_transaction_isolation=serializable' }), { schema: 'My-app' }),
      ),
  ],
  [
    'a transaction-mode pooler',
    (url) => poolerOf(url).then((pooled) => [1, 2].map(() => open(pooled, { sessionUrl: url }))),
  ],
])('with %s, it', (_, openBoth) => {
  for (const { name, run } of storeContract(async () => openBoth(await server.createDatabase()))) test(name, run);
});

test('a transaction-mode pooler with no sessionUrl is named, and no lock is left in it', async () => {
  const url = await server.createDatabase();
  await expect(open(await poolerOf(url)).claim('k')).rejects.toThrow('Set sessionUrl');
  expect(await server.query("SELECT FROM pg_locks WHERE locktype = 'advisory'")).toEqual([]);
});

test('servers that start at once on an empty database all work, and end by themselves', async () => {
  const url = await server.createDatabase();
  const servers = [...'abcd'].map((id) => processOf(url, id));
  await Promise.all(servers.map(({ said }) => said()));
  const results = servers.map(({ child, said }) => child.send('go') && said());
  await Promise.all(Array.from({ length: 12 }, () => open(url).list()));
  expect(await Promise.all(results)).toEqual(Array(4).fill('completed'));
  for (const { exited } of servers) expect(await exited).toEqual([0, null]);
  expect(await open(url).listThreads()).toHaveLength(4);
});

test('an approval is answered after its process has ended, and the thread goes on', async () => {
  const url = await server.createDatabase();
  const { child, said, exited } = processOf(url, 'r', 'waits');
  await said();
  child.send('go');
  await exited;
  const store = open(url);
  const execute = vi.fn(() => 'Paid.');
  const loop = loopWith({ actions: [defineTool({ name: 'pay', description: 'Pay.', approval: true, execute })] });
  const model = scriptedModel([{ answer: 'Paid in full.' }, { answer: 'Yes.' }]);
  const runtime = createRuntime({ model, store });
  const [{ waits }] = await store.list({ hasWaits: true });
  await (await runtime.respond(loop, 'r', waits[0].waitId, { approved: true })).result;
  await runtime.run(loop, 'Did you?', { thread: 'r' }).result;
  expect(execute).toHaveBeenCalledOnce();
  expect(model.prompts[1]).toContain('Paid in full.');

  expect(await runtime.threads.remove('r')).toBe(true);
  for (const table of ['runs', 'commits', 'threads', 'entries', 'leases'])
    expect(await server.query(`SELECT FROM loopchart.${table}`, url), table).toEqual([]);
});

test('1,000 runs are live at once on a pool of 10, and all of them end', async () => {
  const url = await server.createDatabase();
  const store = open(poolOf(url));
  const [full, go] = [gate(), gate()];
  let live = 0;
  const hold = action('hold', async () => {
    if (++live === 1_000) full.open();
    await go.opened;
    return op.Exit({ answer: 'Done.' });
  });
  const loop = loopWith({ actions: [hold] });
  const runtime = createRuntime({ model: scriptedModel(Array(1_000).fill({ action: 'hold' })), store });
  const runs = Array.from({ length: 1_000 }, (_, at) => runtime.run(loop, 'Go.', { id: `r${at}`, thread: `t${at}` }));
  await full.opened;
  const name = new URL(url).pathname.slice(1);
  expect(
    (await server.query(`SELECT FROM pg_stat_activity WHERE datname = '${name}' AND backend_type = 'client backend'`))
      .length,
  ).toBeLessThanOrEqual(11);
  expect(await open(url).claim('run:r999')).toBeUndefined();
  go.open();
  await Promise.all(runs.map(({ result }) => result));
  expect(await store.list({ status: 'completed' })).toHaveLength(1_000);
  expect(await server.query('SELECT FROM loopchart.leases', url)).toEqual([]);
});

test('once the schema is made, a role that can create nothing is enough', async () => {
  const url = await server.createDatabase();
  await open(url).list();
  await server.query(
    `CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA loopchart TO app;
     GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA loopchart TO app`,
    url,
  );
  const options = { runtime: { store: open(url.replace('postgres@', 'app@')) }, run: { thread: 't' } };
  expect((await play(loopWith(), [noting('a'), { answer: 'Done.' }], options)).result.status).toBe('completed');
});

test('two schemas of one database are two stores', async () => {
  const url = await server.createDatabase();
  const [one, other] = [open(url), open(url, { schema: 'other' })];
  await one.append(0, stepOf('r'), summaryOf('r'), { lease: await one.claim('run:r') });
  expect([await other.list(), await other.claim('run:r')]).toEqual([[], expect.any(Object)]);
});

test('closing gives up its runs, and leaves a given pool open', async () => {
  const url = await server.createDatabase();
  const pool = poolOf(url);
  const store = open(pool);
  const lease = await store.claim('k');
  await Promise.all([store.close(), store.close()]);
  await lease.release();
  await expect(store.list()).rejects.toThrow('is closed');
  expect(await open(pool).claim('k')).toBeDefined();
});

test('what it cannot use is named, without the password', async () => {
  for (const source of [undefined, '', 'runs.db', {}]) expect(() => postgresStore(source)).toThrow('needs a URL');
  expect(() => postgresStore(server.url, { schema: 'a"; --' })).toThrow('"schema"');
  const down = await open(`postgres://me:hunter2@127.0.0.1:${await freePort()}/x`)
    .list()
    .catch((thrown) => thrown);
  expect(down.message).toMatch(/^(?!.*hunter2).*can't be reached.*ECONNREFUSED/);
  await expect(open(`${server.url}_gone`).list()).rejects.toThrow('"postgres_gone" does not exist');
  await expect(open(await server.createDatabase("ENCODING 'LATIN1' TEMPLATE template0")).list()).rejects.toThrow(
    'is LATIN1',
  );

  const url = await server.createDatabase();
  await open(url).list();
  await server.query('UPDATE loopchart.loopchart_version SET version = 99', url);
  await expect(open(url).list()).rejects.toThrow('Upgrade loopchart');
});

test('list filters by loop, owner and time', async () => expectExactFilters(open(await server.createDatabase())));

test('commits that are packed against earlier ones are read from any step, also after a new owner', async () => {
  const store = open(await server.createDatabase());
  const steps = Array.from({ length: 200 }, (_, index) => ({
    ...stepOf('r'),
    cause: `茶🙂 ${index} `.repeat(index * 5),
  }));
  let lease = await store.claim('run:r');
  for (let last = 1; last < steps.length; last += 2) {
    if (last === 151) {
      await lease.release();
      lease = await store.claim('run:r');
    }
    await store.append(last, steps[last], summaryOf('r'), { lease, preceding: [steps[last - 1]] });
  }
  for (let from = 0; from <= steps.length; from++)
    expect((await store.read('r', { from })).steps).toEqual(steps.slice(from));
});
