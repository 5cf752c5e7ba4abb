// The example as a team would have it: in a folder of its own, with the packed package, built for production.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { env, root, sh } from '../install/shell.js';

const LEFT_BY_USE = ['node_modules', '.next', '.loopchart', 'package-lock.json'];
env.NEXT_TELEMETRY_DISABLED = '1';

export async function buildApp(scratch: string) {
  const folder = join(scratch, 'app');
  const filter = (path) => !LEFT_BY_USE.includes(basename(path));
  cpSync(join(root, 'examples/next-chat'), folder, { recursive: true, filter });
  await sh(root, 'npm', 'pack', '--pack-destination', scratch);
  const tarball = join(
    scratch,
    readdirSync(scratch).find((name) => name.endsWith('.tgz')),
  );
  await sh(folder, 'npm', 'pkg', 'set', `dependencies.loopchart=file:${tarball}`);
  await sh(folder, 'npm', 'install', '--prefer-offline', '--no-audit');
  // Next prints its warnings to standard error.
  return { folder, printed: await sh(folder, 'sh', '-c', 'npm run build 2>&1') };
}

export async function startApp(folder: string, port = 0) {
  const args = ['node_modules/next/dist/bin/next', 'start', '--hostname', '127.0.0.1', '--port', String(port)];
  const child = spawn(process.execPath, args, { cwd: folder, env });
  const closed = once(child, 'close');
  let printed = '';
  const url = await new Promise<string>((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (text) => {
        printed += text;
        const found = /(http:\/\/127\.0\.0\.1:\d+)[\s\S]*Ready/.exec(printed);
        if (found) resolve(found[1]);
      });
    closed.then(() => reject(new Error(printed)));
  });
  return { url, printed: () => printed, kill: () => child.kill('SIGKILL') && closed };
}
