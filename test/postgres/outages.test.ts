import { once } from 'node:events';
import { connect, createServer } from 'node:net';

import { createRuntime, defineTool, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { action, gate, loopWith, start } from '../engine/harness.js';
import { stepOf, summaryOf } from '../store/stores.js';
import { networkTo, open, poolOf, processOf, until, useServer } from './harness.js';

const server = await useServer();
const done = { answer: 'Done.' };

test.each(['fast', 'immediate'])('runs at work outlast a %s restart, with no step lost or repeated', async (mode) => {
  const url = await server.createDatabase();
  const store = open(poolOf(url));
  const effects = [];
  const midway = gate();
  const count = action('count', ({ runId, vars }) => {
    if (effects.push(`${runId}:${vars.facts.length}`) === 60) midway.open();
    return op.Continue({ vars: { facts: [...vars.facts, vars.facts.length] } });
  });
  const script = [...Array(10).fill({ action: 'count' }), done];
  const started = Array.from({ length: 20 }, (_, at) =>
    start(loopWith({ actions: [count] }), script, { runtime: { store }, run: { id: `r${at}`, thread: `t${at}` } }),
  );
  await midway.opened;
  await server.halt(mode);
  expect(effects.length).toBeLessThan(200);
  await server.start();

  const later = createRuntime({ model: scriptedModel([]), store: open(url) });
  for (const { run, model } of started) {
    const result = await run.result;
    expect(result).toMatchObject({ status: 'completed', vars: { facts: [...Array(10).keys()] } });
    expect(model.prompts).toHaveLength(11);
    expect(await (await later.resume(loopWith({ actions: [count] }), run.id)).result).toEqual(result);
  }
  expect([effects.length, new Set(effects).size]).toEqual([200, 200]);
  expect(new Set((await store.list()).map(({ id }) => id)).size).toBe(20);
  expect(await server.query('SELECT DISTINCT length FROM loopchart.threads', url)).toHaveLength(1);
});

test('a restart takes nothing from an owner that is slow to come back, and listeners go on hearing', async () => {
  const url = await server.createDatabase();
  const network = await networkTo(url);
  const [owner, other] = [open(network.url), open(url)];
  const lease = await owner.claim('run:r');
  const heard = [];
  await other.subscribe('run:r', (message) => heard.push(message));
  network.cut();
  await server.restart();
  expect(await other.claim('run:r')).toBeUndefined();
  await until(() => expect(heard).toEqual([undefined]));
  await open(url).publish('run:r', '1');
  await until(() => expect(heard).toContain('1'));
  network.cut(false);
  await owner.append(0, stepOf('r'), summaryOf('r'), { lease });
});

test('a commit whose answer was lost counts once, and so does a claim', async () => {
  const network = await networkTo(await server.createDatabase());
  const store = open(network.url);
  await store.list();
  network.loseAnswerTo('.claim(');
  const lease = await store.claim('run:r');
  expect([lease, network.hasLost()]).toEqual([expect.any(Object), true]);
  for (const index of [0, 1]) {
    network.loseAnswerTo('"iterations"');
    const entries = [{ kind: 'message', id: 'm', text: `${index}`, runId: 'r', at: 1 }];
    await store.append(index, stepOf('r'), summaryOf('r', { thread: 't' }), { lease, entries });
    expect(network.hasLost()).toBe(true);
  }
  expect((await store.read('r')).steps).toHaveLength(2);
  expect((await store.readThread('t')).map(({ text }) => text)).toEqual(['0', '1']);
});

test("an owner that is cut off loses its run, can't write when it is back, and starts no other handler", async () => {
  const url = await server.createDatabase();
  const network = await networkTo(url);
  const [owner, other] = [open(network.url, { ownerTimeoutMs: 2_000 }), open(url)];
  const [paying, paid] = [gate(), gate()];
  const pay = vi.fn(async () => {
    paying.open();
    await paid.opened;
    return op.Continue();
  });
  const loop = loopWith({ actions: [action('pay', pay)] });
  const { run } = start(loop, [{ action: 'pay' }, { action: 'pay' }], { runtime: { store: owner }, run: { id: 'r' } });
  await paying.opened;
  network.cut();
  // Held, with no step added, so that only the lease stands in the old owner's way.
  const lease = await until(async () => (await other.claim('run:r')) ?? Promise.reject(new Error('Still owned.')));
  const before = await other.read('r');
  network.cut(false);
  paid.open();
  expect(await run.result).toMatchObject({
    reason: 'store_error',
    error: { message: expect.stringContaining('no longer owns') },
  });
  expect(await other.read('r')).toEqual(before);
  expect(await owner.claim('run:r')).toBeUndefined();

  await lease.release();
  const model = scriptedModel([done]);
  expect((await (await createRuntime({ model, store: other }).resume(loop, 'r')).result).status).toBe('completed');
  expect(model.prompts[0]).toMatch(/outcome is unknown/i);
  expect(pay).toHaveBeenCalledOnce();
});

test('an owner that only waits keeps its lease for longer than the timeout', async () => {
  const url = await server.createDatabase();
  await open(url, { ownerTimeoutMs: 1_500 }).claim('k');
  await server.query('SELECT pg_sleep(3.5)');
  expect(await open(url).claim('k')).toBeUndefined();
});

test("a killed owner's run is free long before the timeout", async () => {
  const url = await server.createDatabase();
  const { child, said, exited } = processOf(url, 'r', 'hangs');
  await said();
  child.send('go');
  await said();
  const execute = vi.fn();
  const loop = loopWith({ actions: [defineTool({ name: 'pay', description: 'Pay.', execute })] });
  const runtime = createRuntime({ model: scriptedModel([done]), store: open(url) });
  await expect(runtime.resume(loop, 'r')).rejects.toThrow('a living process owns it');
  child.kill('SIGKILL');
  await exited;
  const run = await vi.waitFor(() => runtime.resume(loop, 'r'), 5_000);
  expect([(await run.result).status, execute.mock.calls]).toEqual(['completed', []]);
});

test('after too long an outage a run stops, is let go when the database is back, and can be resumed', async () => {
  const url = await server.createDatabase();
  const halt = vi.fn(() => server.halt().then(() => op.Continue()));
  const loop = loopWith({ actions: [action('halt', halt)] });
  const store = open(url, { outageMs: 200, ownerTimeoutMs: 4_000 });
  await store.subscribe('run:r', () => {});
  const { run } = start(loop, [{ action: 'halt' }], { runtime: { store }, run: { id: 'r' } });
  expect(await run.result).toMatchObject({
    reason: 'store_error',
    error: { message: expect.stringContaining("can't be reached") },
  });
  await server.start();
  const runtime = createRuntime({ model: scriptedModel([done]), store: open(url) });
  expect((await (await until(() => runtime.resume(loop, 'r'))).result).status).toBe('completed');
  expect(halt).toHaveBeenCalledOnce();
});

test("a run outlasts an outage that a hosted database's proxy reports as XX000", async () => {
  const url = new URL(await server.createDatabase());
  const sockets = new Set();
  let refusals = 0;
  const proxy = createServer((near) => {
    near.on('error', () => {});
    if (refusals > 0) {
      refusals--;
      const fields = Buffer.from('SFATAL\0CXX000\0MThe compute node is starting.\0\0');
      return void near.once('data', () => near.end(Buffer.concat([Buffer.of(69, 0, 0, 0, fields.length + 4), fields])));
    }
    const far = connect(Number(url.port), '127.0.0.1').on('error', () => {});
    sockets.add(near).add(far);
    near.pipe(far).pipe(near);
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  onTestFinished(() => void proxy.close());
  const store = open(Object.assign(new URL(url), { port: proxy.address().port }).href);
  const outage = action('outage', () => {
    refusals = 4;
    for (const socket of sockets) socket.destroy();
    return op.Continue();
  });
  const { run } = start(loopWith({ actions: [outage] }), [{ action: 'outage' }, done], { runtime: { store } });
  expect([(await run.result).status, refusals]).toEqual(['completed', 0]);
});

test("the connection at sessionUrl asks for the pool's TLS", async () => {
  const firstPackets = [];
  const session = createServer((socket) => {
    socket.on('error', () => {}).once('data', (bytes) => firstPackets.push(bytes) && socket.end('N'));
  }).listen(0, '127.0.0.1');
  await once(session, 'listening');
  onTestFinished(() => void session.close());
  const sessionUrl = `postgres://app@127.0.0.1:${session.address().port}/postgres`;
  const pool = poolOf(await server.createDatabase());
  const store = open(pool, { sessionUrl });
  await store.list();
  // Set late, since the server of these tests has no certificate.
  pool.options.ssl = { ca: 'unused' };
  void store.claim('run:r').catch(() => {});
  const SSL_REQUEST = 80_877_103;
  await until(() => expect(firstPackets[0].readInt32BE(4)).toBe(SSL_REQUEST));
});
