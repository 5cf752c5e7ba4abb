// Three servers on one Postgres, behind a round-robin proxy. Servers are killed and drained, and the database is restarted,
// while people chat, edit and steer.
// Usage: node test/cluster/run.mjs [conversations] [kills] [restarts]
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildSync } from 'esbuild';
import { connectRun, createRuntime } from 'loopchart';
import { postgresStore } from 'loopchart/postgres';
import { startPostgres } from '../postgres/server.mjs';

const [CONVERSATIONS = 200, KILLS = 50, RESTARTS = 2] = process.argv.slice(2).map(Number);
const THINK_MS = 30_000;
const FINISH_MS = 300_000;

// As one file, a server starts several times sooner.
const SERVER = '.cache/cluster-server.mjs';
const banner = {
  js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
};
buildSync({
  entryPoints: [`${import.meta.dirname}/server.mjs`],
  outfile: SERVER,
  bundle: true,
  platform: 'node',
  format: 'esm',
  banner,
});

// Postgres is stopped on exit.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
const postgres = await startPostgres();
await postgres.query('CREATE TABLE effects (message text, action text, owner text)');
const serverErrors = new Map();
let isChaos = true;

async function startServer() {
  const child = fork(SERVER, [postgres.url]);
  child.on('exit', (code, signal) =>
    assert.ok(child.killed && (signal === 'SIGKILL' || code === 0), `A server ended badly, with ${code}.`),
  );
  child.on('message', ({ error }) => {
    const kind = error?.replace(/"[^"]*"/g, '…');
    if (kind) serverErrors.set(kind, (serverErrors.get(kind) ?? 0) + 1);
  });
  const [{ port }] = await once(child, 'message');
  return { child, port };
}
const servers = await Promise.all([startServer(), startServer(), startServer()]);

let requests = 0;
const proxy = createServer((incoming, outgoing) => {
  const { method, url: path, headers } = incoming;
  const { port } = servers[requests++ % servers.length];
  const upstream = request({ host: '127.0.0.1', port, method, path, headers }, (response) =>
    pipeline(response, outgoing.writeHead(response.statusCode, response.headers), () => {}),
  );
  upstream.on('error', () => (outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end()));
  outgoing.on('close', () => outgoing.writableFinished || upstream.destroy());
  incoming.pipe(upstream);
}).listen(0, '127.0.0.1');
await once(proxy, 'listening');
const base = `http://127.0.0.1:${proxy.address().port}`;

/** Asks until a server gives something other than an outage. */
async function ask(user, path, body) {
  const headers = { 'x-user': user, 'content-type': 'application/json' };
  for (; ; await sleep(200)) {
    try {
      const response = await fetch(base + path, {
        headers,
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
      });
      const text = await response.text();
      if (response.status < 500) return { status: response.status, body: text && JSON.parse(text) };
    } catch {}
  }
}

const sent = [];
const editedAway = [];
/** The runs whose approval staff leave alone until their message has been edited away. */
const heldBack = new Set();
const counts = { reconnections: 0, withdrawn: 0, drains: 0 };

/** Sends a message that is about to be edited away. Every other one first gets as far as its approval. */
async function sendDraft(user, index) {
  const text = `${user} draft ${index} pay`;
  heldBack.add(user);
  const { runId } = (await ask(user, '/threads/chat/messages', { text, id: `d${index}` })).body;
  const draft = { text, runId };
  await sleep(Math.random() * 500);
  for (; editedAway.length % 2 === 0 && !draft.wait; await sleep(200))
    [draft.wait] = (await ask(user, '/threads/chat')).body.waits;
  editedAway.push(draft);
  return draft;
}

/** Every user has a thread of the same name, and the same ids for their messages. */
async function converse(user, number) {
  for (let index = 0; isChaos || index < 2; index++) {
    await sleep(Math.random() * (isChaos ? THINK_MS : 1_000));
    const text = `${user} message ${index} ${(number + index) % 2 ? 'pay' : 'talk'}`;
    const draft = Math.random() < 0.25 ? await sendDraft(user, index) : undefined;
    const posted = await ask(user, '/threads/chat/messages', { text, id: `m${index}`, replace: draft?.runId });
    assert.equal(posted.status, 202);
    heldBack.delete(user);
    if (draft?.wait) {
      const approval = { type: 'respond', waitId: draft.wait.waitId, response: { approved: true } };
      assert.equal((await ask('staff', `/runs/${draft.runId}`, approval)).status, 409);
    }
    const message = { user, text, runId: posted.body.runId, steers: [] };
    sent.push(message);
    const streams = new Map();
    const run = connectRun(`${base}/runs/${message.runId}`, { headers: { 'x-user': user } });
    run.connected$.subscribe((isOpen) => isOpen || counts.reconnections++);
    run.events$.subscribe((event) => {
      assert.deepEqual([...new Set([user, ...(JSON.stringify(event).match(/user-\d+/g) ?? [])])], [user]);
      if (event.type === 'stream.delta') streams.set(event.streamId, (streams.get(event.streamId) ?? '') + event.text);
      if (event.type === 'stream.discard' && streams.delete(event.streamId)) counts.withdrawn++;
    });
    if (Math.random() < 0.3) {
      await sleep(Math.random() * 800);
      const steer = { type: 'steer', text: `${user} steer ${index}`, id: 's' };
      const { status } = await ask(user, `/runs/${message.runId}`, steer);
      // A steer may come too late. One that was taken is taken once, however often it is sent.
      assert.ok([204, 409].includes(status), `${status}`);
      assert.equal((await ask(user, `/runs/${message.runId}`, steer)).status, status);
      if (status === 204) message.steers.push(steer.text);
    }
    message.result = await run.result;
    message.streamed = [...streams.values()].join('');
    const other = sent.findLast((one) => one.user !== user);
    if (other) assert.equal((await ask(user, `/runs/${other.runId}`)).status, 404);
  }
}

/** Two of these work on one queue. Whether a payment is approved follows from its run's id. */
const isApproved = (runId) => Number.parseInt(runId[0], 16) % 4 > 0;
async function approve() {
  for (; ; await sleep(1_000)) {
    const { body: waits } = await ask('staff', '/waits');
    const decide = ({ runId, waitId }) =>
      ask('staff', `/runs/${runId}`, { type: 'respond', waitId, response: { approved: isApproved(runId) } });
    for (const { status } of await Promise.all(waits.filter(({ owner }) => !heldBack.has(owner)).map(decide)))
      assert.ok([204, 409].includes(status), `${status}`);
  }
}

const startedAt = Date.now();
const users = Array.from({ length: CONVERSATIONS }, (_, number) => `user-${number}`);
const conversations = Promise.all(users.map(converse));
void approve();
void approve();

let restarts = 0;
for (let kill = 1; kill <= KILLS; kill++) {
  await sleep(1_000 + Math.random() * 1_500);
  const index = Math.floor(Math.random() * servers.length);
  servers[index].child.kill('SIGKILL');
  servers[index] = await startServer();
  if (kill % 2 === 0) {
    const next = (index + 1) % servers.length;
    servers[next].child.kill('SIGTERM');
    await once(servers[next].child, 'exit');
    servers[next] = await startServer();
    counts.drains++;
  }
  if (restarts < Math.floor((kill * (RESTARTS + 1)) / (KILLS + 1)))
    await postgres.restart(restarts++ % 2 ? 'fast' : 'immediate');
  if (kill % 10 === 0) console.log(`${kill} kills, ${restarts} restarts, ${sent.length} messages`);
}
isChaos = false;
const unfinished = () => sent.filter(({ result }) => !result);
await Promise.race([conversations, sleep(FINISH_MS).then(() => assert.fail(`Stuck: ${JSON.stringify(unfinished())}`))]);

const store = postgresStore(postgres.url);
const { threads } = createRuntime({ store });
const effects = await postgres.query('SELECT * FROM effects');
let cutOff = 0;
for (const user of users) {
  const own = sent.filter((message) => message.user === user);
  const [{ id }] = await threads.list({ prefix: `["${user}",` });
  const { messages: stored } = await threads.read(id);
  const expected = own.flatMap(({ text, steers, streamed }) => [text, ...steers, streamed]);
  for (const messages of [stored, (await ask(user, '/threads/chat')).body.messages])
    assert.deepEqual(
      messages.map(({ text }) => text),
      expected,
    );
  for (const [index, { text, runId, result, streamed }] of own.entries()) {
    if (result.status !== 'completed') assert.fail(JSON.stringify((await store.read(runId)).steps.slice(-3)));
    assert.equal(result.answer, streamed);
    assert.ok(streamed.startsWith(`For ${user}: `), streamed);
    for (const name of text.endsWith('pay') ? ['record', 'pay'] : ['record']) {
      const { status } = stored
        .filter(({ role }) => role === 'assistant')
        [index].actions.find((action) => action.name === name);
      const owners = effects
        .filter(({ message, action }) => message === text && action === name)
        .map(({ owner }) => owner);
      assert.equal(status === 'denied', name === 'pay' && !isApproved(runId), `${name} of "${text}" is ${status}.`);
      // A handler that was cut off may or may not have had its effect, and isn't run again.
      const isUnknown = status !== 'done' && status !== 'denied';
      if (isUnknown) cutOff++;
      assert.deepEqual(
        owners,
        status === 'denied' || (isUnknown && owners.length === 0) ? [] : [user],
        `${name} of "${text}"`,
      );
    }
  }
}
for (const { text, runId } of editedAway) {
  assert.equal((await store.readSummary(runId)).status, 'cancelled');
  assert.match(effects.flatMap(({ message, action }) => (message === text ? action : [])).join(), /^(record)?$/, text);
}
assert.equal((await store.list()).length, sent.length + editedAway.length);
assert.equal(restarts, RESTARTS);

console.log({
  seconds: Math.round((Date.now() - startedAt) / 1_000),
  ...{ conversations: CONVERSATIONS, kills: KILLS, restarts, messages: sent.length },
  approvals: sent.filter(({ text }) => text.endsWith('pay')).length,
  drains: counts.drains,
  edits: editedAway.length,
  steers: sent.flatMap(({ steers }) => steers).length,
  effects: effects.length,
  handlersCutOff: cutOff,
  answersWithdrawn: counts.withdrawn,
  reconnections: counts.reconnections,
  serverErrors,
});
console.log(
  'No message was lost, no effect doubled, no text differed from the stored answer, and no user saw another.',
);
process.exit();
