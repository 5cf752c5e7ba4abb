// One of the cluster's servers. Its side effects are rows with no key, so one that is doubled shows.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRuntime, defineAction, defineLoop, op } from 'loopchart';
import { nodeListener } from 'loopchart/node';
import { postgresStore } from 'loopchart/postgres';
import { createHandler } from 'loopchart/server';
import pg from 'pg';

const [url] = process.argv.slice(2);
const store = postgresStore(url);
const shop = new pg.Pool({ connectionString: url, max: 3 }).on('error', () => {});

let handlersAtWork = 0;

const effect = (name, approval) =>
  defineAction({
    name,
    description: `Does ${name}.`,
    approval,
    async handle({ input, deps }) {
      handlersAtWork++;
      try {
        await shop.query('INSERT INTO effects VALUES ($1, $2, $3)', [input, name, deps.owner]);
        await sleep(100);
      } finally {
        handlersAtWork--;
      }
      return op.Continue({ feedback: `Done for ${deps.owner}.` });
    },
  });

const loop = defineLoop({
  name: 'shop',
  instruction: 'Help.',
  actions: [effect('record', false), effect('pay', true)],
  ...{ spin: false, verification: false, reflection: false },
});

/** No two attempts give the same answer, and each names every user that its prompt does. */
const model = {
  name: 'stand-in',
  protocol: 'tools',
  async generate({ runId, messages, signal }, onDelta) {
    const { input, iterations } = await store.readSummary(runId);
    const name = ['record', input.endsWith('pay') && 'pay'][iterations - 1];
    if (name) {
      onDelta({ type: 'call', name });
      onDelta({ type: 'arguments', call: 0, text: '{}' });
    } else {
      const users = new Set(JSON.stringify(messages).match(/user-\d+/g));
      for (const text of `For ${[...users].join(' ')}: 日志 🙂 ${randomUUID()} is all.`.match(/.{1,6}/gu)) {
        await sleep(60, undefined, { signal });
        onDelta({ type: 'text', text });
      }
    }
    return { finish: 'stop' };
  },
};

const runtime = createRuntime({ model, store });
const handle = createHandler({
  runtime,
  loops: [loop],
  authenticate: ({ headers }) => ({ id: headers.get('x-user') }),
  deps: (owner) => ({ owner }),
  mayApprove: ({ user }) => user.id === 'staff',
  onError: (error) => process.send({ error: String(error) }),
});

const server = createServer(nodeListener(handle)).listen(0, '127.0.0.1', () => process.send(server.address()));
process.on('SIGTERM', () => runtime.drain().then(() => process.exit(handlersAtWork === 0 ? 0 : 1)));
process.on('disconnect', () => process.exit());
