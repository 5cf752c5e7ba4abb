import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Connection } from '@temporalio/client';

const cached = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'loopchart/temporal/bin/temporal');
const env = { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: '1' };

async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

/** Temporal's dev server, on loopback, with its default size limits. */
export async function startServer() {
  const command = ['temporal', cached].find((path) => spawnSync(path, ['--version'], { env }).status === 0);
  if (!command) throw new Error("These tests need Temporal's CLI. Put it on PATH, or run .ci/temporal to fetch it.");
  const port = await freePort();
  const local = ['--headless', '--ip', '127.0.0.1', '--port', String(port), '--log-level', 'never'];
  const quiet = ['--dynamic-config-value', 'frontend.enableServerVersionCheck=false'];
  // By default the server hands out tasks 20 times a second, which is most of a turn's time.
  const brisk = ['--dynamic-config-value', 'history.transferProcessorMaxPollRPS=1000'];
  const server = spawn(command, ['server', 'start-dev', ...local, ...quiet, ...brisk], {
    env,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const stop = () => void server.kill('SIGKILL');
  process.on('exit', stop);
  const address = `127.0.0.1:${port}`;
  for (const deadline = Date.now() + 60_000; server.exitCode === null && Date.now() < deadline; await sleep(200)) {
    const connection = Connection.lazy({ address });
    const ready = await connection.workflowService.describeNamespace({ namespace: 'default' }).catch(() => false);
    await connection.close();
    if (ready) return { address, stop };
  }
  stop();
  throw new Error("Temporal's dev server didn't start.");
}
