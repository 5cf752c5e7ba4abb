// Another process on the same store, with the built package. It says what it has done, a line at a time.
import { writeSync } from 'node:fs';
import { createRuntime } from 'loopchart';
import { sqliteStore } from 'loopchart/sqlite';
import { scriptedModel } from 'loopchart/testing';
import { shop, shopModel } from '../fixtures/store/shop.mjs';

const [task, path, argument] = process.argv.slice(2);
const say = (value) => writeSync(1, `${JSON.stringify(value)}\n`);

const tasks = {
  /** Owns a run, with its event loop blocked. */
  hold() {
    sqliteStore(path).claim('run:r');
    say(process.pid);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000);
  },
  async dieAfter() {
    // The driver's methods can't be replaced, and the bundle hides our connection, so this takes the plain modules.
    const { Connection } = await import('../../dist/src/adapters/sqlite/connection.js');
    const plain = await import('../../dist/src/adapters/sqlite/index.js');
    const { exec } = Connection.prototype;
    Connection.prototype.exec = function (sql) {
      // So that the unfinished transaction reaches the file.
      exec.call(this, `PRAGMA cache_size = 1; ${sql}`);
      if (sql.includes(argument)) process.kill(process.pid, 'SIGKILL');
    };
    plain.sqliteStore(path);
  },
  async park() {
    say(await createRuntime({ model: shopModel, store: sqliteStore(path) }).run(shop, 'Buy.', { id: 'r' }).settled);
  },
  /** Opens the store on a signal, so that several do at once. */
  async chat() {
    say('ready');
    await new Promise((resolve) => process.stdin.resume().on('end', resolve));
    const store = sqliteStore(path);
    const { status, error } = await createRuntime({ model: shopModel, store }).run(shop, argument, { thread: 't' })
      .result;
    store.close();
    say({ status, error });
  },
  async fill() {
    const model = scriptedModel(() => ({ action: 'note', params: { text: crypto.randomUUID() } }));
    say(await createRuntime({ model, store: sqliteStore(path) }).run(shop, 'Note.', { id: 'r' }).result);
  },
};

await tasks[task]();
