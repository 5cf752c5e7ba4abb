import { fork } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { postgresStore } from 'loopchart/postgres';
import pg from 'pg';
import { afterAll, onTestFinished, vi } from 'vitest';
import { startPostgres } from './server.mjs';

/** One server for a test file. */
export async function useServer(settings = {}) {
  const server = await startPostgres(settings);
  afterAll(server.stop);
  return server;
}

export function open(urlOrPool, options = {}) {
  const store = postgresStore(urlOrPool, options);
  onTestFinished(() => store.close());
  return store;
}

export function poolOf(connectionString, config = {}) {
  const pool = new pg.Pool({ connectionString, max: 10, ...config });
  onTestFinished(() => pool.end());
  return pool;
}

export const until = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });

/** A process of the built package. See process.mjs. */
export function processOf(...args) {
  const child = fork(new URL('process.mjs', import.meta.url), args, { execArgv: [] });
  onTestFinished(() => void child.kill('SIGKILL'));
  return { child, said: async () => (await once(child, 'message'))[0], exited: once(child, 'exit') };
}

/** The way to the database, which a test can break. */
export async function networkTo(url) {
  const sockets = new Set();
  let isCut = false;
  let losing: string | undefined;
  const proxy = createServer((near) => {
    const far = connect(Number(new URL(url).port), '127.0.0.1');
    let losesAnswer = false;
    // What was sent into a cut is gone for good, and neither end is told.
    let isSilent = false;
    near.on('data', (bytes) => {
      isSilent ||= isCut;
      if (losing && bytes.includes(losing)) [losesAnswer, losing] = [true, undefined];
      if (!isSilent) far.write(bytes);
    });
    far.on('data', (bytes) => {
      isSilent ||= isCut;
      if (!losesAnswer) isSilent || near.write(bytes);
      // ReadyForQuery, which follows the commit.
      else if (bytes.includes('Z\0\0\0\x05I')) near.destroy();
    });
    for (const [socket, other] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(socket);
      socket.on('error', () => {}).on('close', () => isCut || isSilent || other.destroy());
    }
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  onTestFinished(() => {
    proxy.close();
    for (const socket of sockets) socket.destroy();
  });
  return {
    url: Object.assign(new URL(url), { port: proxy.address().port }).href,
    cut(value = true) {
      isCut = value;
    },
    /** The next statement that has these words is run, and its connection breaks before the answer. */
    loseAnswerTo(words) {
      losing = words;
    },
    hasLost: () => losing === undefined,
  };
}
