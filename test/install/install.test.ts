import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { env, root, sh } from './shell.js';

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const entryPoints = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => `loopchart${path.slice(1)}`);
const scratch = mkdtempSync(join(tmpdir(), 'loopchart-install-'));
const tarball = join(scratch, `${manifest.name}-${manifest.version}.tgz`);
const repository = join(scratch, 'repository');

const bin = (folder, name) => join(folder, 'node_modules/.bin', name);
const install = (folder, ...specs) => sh(folder, 'npm', 'install', '--prefer-offline', '--no-audit', ...specs);

/** A repository of the files as they are now, committed or not. */
async function commitWorkingTree() {
  const files = await sh(root, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0'))
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(repository, file), { recursive: true });
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'].flatMap((s) => ['-c', s]);
  for (const command of [['init'], ['add', '.'], ['commit', '--no-verify', '-m', 'Test']])
    await sh(repository, 'git', ...settings, ...command);
}

beforeAll(() => Promise.all([sh(root, 'npm', 'pack', '--pack-destination', scratch), commitWorkingTree()]));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

describe('the tarball', () => {
  test('is clean by publint', () => sh(root, bin(root, 'publint'), 'run', tarball, '--strict'));

  test('has types that resolve for ESM users', () => sh(root, bin(root, 'attw'), tarball, '--profile', 'esm-only'));

  test('has no `any` in its types', async () => {
    await sh(scratch, 'tar', '-xzf', tarball);
    const folder = join(scratch, 'package');
    const declarations = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.d.ts'));
    const proseOrText = /\/\*[\s\S]*?\*\/|\/\/.*|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"/g;
    const hasAny = (file) => /\bany\b/.test(readFileSync(join(folder, file), 'utf8').replace(proseOrText, ''));
    expect(declarations.length).toBeGreaterThan(entryPoints.length);
    expect(declarations.filter(hasAny)).toEqual([]);
  });
});

describe.each([
  ['tarball', tarball],
  ['git', `git+${pathToFileURL(repository)}`],
])('installed from %s in an empty folder', (source, spec) => {
  const app = join(scratch, source);
  const evaluate = (code) => sh(app, process.execPath, '--input-type=module', '--eval', code);

  beforeAll(async () => {
    mkdirSync(app);
    writeFileSync(join(app, 'package.json'), '{}');
    cpSync(join(root, 'examples/sample.log'), join(app, 'sample.log'));
    await install(app, spec);
  });

  test('the command analyzes a log', async () => {
    const report = await sh(app, bin(app, 'loopchart'), 'run', 'log_analyze', '--file', 'sample.log');
    expect(report).toMatch(/Brute force[\s\S]*203\.0\.113\.45/);
  });

  test('the docs are in the package, with their pictures', () => {
    const shipped = readdirSync(join(app, 'node_modules/loopchart/docs'), { recursive: true });
    expect(shipped.sort()).toEqual(readdirSync(join(root, 'docs'), { recursive: true }).sort());
  });

  test("the visualizer's page is served, with its script", async () => {
    const view = spawn(bin(app, 'loopchart'), ['view', '--no-open'], { cwd: app, env, stdio: 'pipe' });
    const exited = once(view, 'exit');
    try {
      const [url] = await Promise.race([once(createInterface(view.stdout), 'line'), exited]);
      expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\//);
      const response = await fetch(url);
      expect([response.status, response.headers.get('content-type')]).toEqual([200, expect.stringContaining('html')]);
      expect(await response.text()).toMatch(/<script[^>]*>[\s\S]{50000,}<\/script>/);
    } finally {
      view.kill();
      await exited;
    }
  });

  test.each([
    ['react', "await import('loopchart/react')"],
    ['@opentelemetry/api', "await import('loopchart/otel')"],
    ['pg', "await import('loopchart/postgres')"],
    ['@temporalio/client', "await import('loopchart/temporal')"],
    ['@modelcontextprotocol/client', "await (await import('loopchart/mcp')).connectMcpServers({ mcpServers: {} })"],
  ])('without %s, the error has the command that installs it', async (peer, code) => {
    const message = await evaluate(`try { ${code} } catch (error) { console.log(error.message) }`);
    expect(message).toContain(`npm install ${peer}`);
  });

  test('a strict program that imports every entry point compiles and runs', async () => {
    const program = readFileSync(join(import.meta.dirname, 'program.mts'), 'utf8');
    expect(entryPoints.filter((name) => !program.includes(`from '${name}'`))).toEqual([]);
    const peers = ['pg', 'react', 'react-dom', '@opentelemetry/api', '@modelcontextprotocol/client'];
    const types = ['@types/node', '@types/react', '@types/react-dom'];
    await install(app, ...[...peers, ...types].map((name) => `${name}@${manifest.devDependencies[name]}`));

    const compilerOptions = {
      strict: true,
      skipLibCheck: false,
      module: 'nodenext',
      target: 'es2023',
      types: ['node'],
    };
    writeFileSync(join(app, 'program.mts'), program);
    writeFileSync(join(app, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['program.mts'] }));
    await sh(app, bin(root, 'tsc'));
    expect(JSON.parse(await sh(app, process.execPath, 'program.mjs'))).toEqual({
      facts: ['a fact'],
      remote: 'Noted.',
      stored: 'completed',
      log: 'completed',
      provided: 'Hello.',
      mcp: [],
      react: 'idle',
      chart: true,
    });
  });
});
