// These tests run the built command, so `npm run build` comes first.
import { spawn } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startTestServer } from 'loopchart/testing';
import { expect, onTestFinished, vi } from 'vitest';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const sampleLog = join(root, 'examples/sample.log');
const main = join(root, 'dist/cli/main.js');

interface Options {
  cwd?: string;
  env?: Record<string, string>;
  /** Unless this is given, standard input is closed. `null` leaves it open. */
  stdin?: string | Buffer | null;
}

export async function serve(...args: Parameters<typeof startTestServer>) {
  const server = await startTestServer(...args);
  onTestFinished(() => server.close());
  return Object.assign(server, { flags: ['--model', 'test-model', '--base-url', server.baseURL] });
}

export const never = () => new Promise<never>(() => {});
export const until = (check: () => unknown) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

/** A project with the fixture loops in it, and a home of its own. With nothing installed, the command lends its packages. */
export function project({ installed = true } = {}) {
  const base = realpathSync(mkdtempSync(join(tmpdir(), 'loopchart-cli-')));
  onTestFinished(() => rmSync(base, { recursive: true, force: true }));
  const [dir, home, bin] = [join(base, "it's a project"), join(base, 'home'), join(base, 'bin')];
  cpSync(join(root, 'test/cli/fixtures'), dir, { recursive: true });
  if (installed) {
    mkdirSync(join(base, 'node_modules'));
    symlinkSync(root, join(base, 'node_modules/loopchart'));
    for (const name of ['valibot', 'xstate'])
      symlinkSync(join(root, 'node_modules', name), join(base, 'node_modules', name));
  }
  mkdirSync(home);
  mkdirSync(bin);
  writeFileSync(join(bin, 'loopchart'), `#!/bin/sh\nexec "${process.execPath}" "${main}" "$@"\n`, { mode: 0o755 });
  const PATH = [bin, dirname(process.execPath), process.env.PATH].join(delimiter);

  function launch(command: string, args: string[], { cwd = dir, env, stdin = '' }: Options = {}) {
    const child = spawn(command, args, { cwd, env: { PATH, HOME: home, TERM: 'xterm-256color', ...env } });
    onTestFinished(() => void child.kill('SIGKILL'));
    const seen = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text) => {
        seen[name] += text;
      });
    }
    child.stdin.on('error', () => {});
    if (stdin !== null) child.stdin.end(stdin);
    const done = new Promise<typeof seen & { code: number | null }>((resolve) =>
      child.on('close', (code) => resolve({ ...seen, code })),
    );
    const shows = (text: string | RegExp) => until(() => expect(seen.stdout + seen.stderr).toMatch(text));
    return { child, seen, done, shows, type: (keys: string) => child.stdin.write(keys) };
  }

  const start = (args: string[], options?: Options) => launch(process.execPath, [main, ...args], options);
  const cli = (args: string[], options?: Options) => start(args, options).done;
  return {
    dir,
    home,
    start,
    cli,
    shell: (line: string, options?: Options) => launch('bash', ['-c', line], options).done,
    terminal: (line: string, options?: Options) =>
      launch('python3', [join(root, 'test/cli/terminal.py'), 'bash', '-c', line], { stdin: null, ...options }),
    runs: async () => JSON.parse((await cli(['runs', '--json'])).stdout),
    effects: () => (existsSync(join(dir, 'effects.txt')) ? readFileSync(join(dir, 'effects.txt'), 'utf8') : ''),
    files: (folder = '.loopchart') =>
      readdirSync(join(dir, folder), { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => join(entry.parentPath, entry.name)),
  };
}

/** The printed commands that end in this flag. */
export function printed(text: string, flag: string) {
  return text.split('\n').filter((line) => /^ +loopchart respond /.test(line) && line.includes(` ${flag}`));
}

export function expectOneLineError(
  result: { code: number | null; stdout: string; stderr: string },
  message: string | RegExp,
  code = 2,
) {
  expect(result.stderr).toMatch(message);
  expect(result.stderr).toMatch(/^loopchart: [^\n]+\n$/);
  expect(result).toMatchObject({ code, stdout: '' });
}
