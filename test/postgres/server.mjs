// A Postgres server of the test's own, on loopback, in a temporary folder.
import { execFile, execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';

const DEBIAN = '/usr/lib/postgresql';

export function folderOf(program) {
  const found = [
    ...process.env.PATH.split(delimiter),
    ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : []).map((version) =>
      join(DEBIAN, version, 'bin'),
    ),
    '/usr/sbin',
  ].find((folder) => existsSync(join(folder, program)));
  if (!found) throw new Error(`These tests need ${program}. Put it on PATH, or run .ci/postgres to install it.`);
  return found;
}

/** Postgres refuses to run as root. Gives the options of a process that owns a new folder and works in it. */
export function unprivileged() {
  const cwd = mkdtempSync(join(tmpdir(), 'loopchart-postgres-'));
  if (process.getuid?.() !== 0) return { cwd };
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'])));
  chownSync(cwd, uid, gid);
  return { cwd, uid, gid };
}

export async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

/** `settings` are the server's, such as `{ max_connections: 20 }`. The server ends with this process at the latest. */
export async function startPostgres(settings = {}) {
  const bin = folderOf('initdb');
  const user = unprivileged();
  const run = (program, ...args) => promisify(execFile)(join(bin, program), ['-D', 'data', ...args], user);
  const port = await freePort();
  const flags = Object.entries({ port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings });
  const urlOf = (database) => `postgres://postgres@127.0.0.1:${port}/${database}`;
  let databases = 0;

  const server = {
    port,
    url: urlOf('postgres'),
    pid: () => Number.parseInt(readFileSync(join(user.cwd, 'data/postmaster.pid'), 'utf8'), 10),
    /** The rows of one statement, on a connection of its own. */
    async query(sql, url = server.url) {
      const client = new pg.Client(url);
      await client.connect();
      return (await client.query(sql).finally(() => client.end())).rows;
    },
    /** The URL of a new, empty database. */
    async createDatabase(options = '') {
      const name = `test_${++databases}`;
      await server.query(`CREATE DATABASE ${name} ${options}`);
      return urlOf(name);
    },
    /** `fast` is an orderly shutdown, and `immediate` a crash. */
    halt: (mode = 'fast') => run('pg_ctl', 'stop', '-m', mode),
    start: () =>
      run('pg_ctl', 'start', '-l', 'log', '-o', flags.map(([name, value]) => `-c ${name}='${value}'`).join(' ')),
    async restart(mode) {
      await server.halt(mode);
      await server.start();
    },
    stop() {
      watcher.kill('SIGKILL');
      spawnSync(join(bin, 'pg_ctl'), ['-D', 'data', 'stop', '-m', 'immediate'], user);
      rmSync(user.cwd, { recursive: true, force: true });
    },
  };
  // Its input ends when this process does, even by SIGKILL.
  const cleanUp = 'read line; "$0" -D data stop -m immediate; rm -rf "$1"';
  const watcher = spawn('sh', ['-c', cleanUp, join(bin, 'pg_ctl'), user.cwd], {
    ...user,
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.unref();
  watcher.stdin.unref();
  await run('initdb', '-A', 'trust', '-U', 'postgres', '-E', 'UTF8', '--locale=C', '--no-sync');
  await server.start();
  return server;
}
