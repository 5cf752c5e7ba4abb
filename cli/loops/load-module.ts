import { existsSync, statSync } from 'node:fs';
import module from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isLoop, type Loop, type RuntimeOptions } from 'loopchart';
import type { EvalOptions } from 'loopchart/testing';
import { UsageError } from '../exit.js';
import { initialize, resolve, VERSION } from './own-copy.js';

const ENTRIES = ['index.mjs', 'index.js', 'index.mts', 'index.ts'];

let version = 0;
let isHooked = false;

/** From now on, a module and the files that it imports are read from disk again. Packages are not. */
export function forgetModules(): void {
  version++;
  const { cache } = module.createRequire(import.meta.url);
  for (const path of Object.keys(cache)) if (!path.includes('node_modules')) delete cache[path];
}

export function loadModule(path: string): Promise<Record<string, unknown>> {
  return load(entryOf(path));
}

/** The loop in a module or a folder. `path#name` picks one export of several, or one variant of an eval. */
export async function loadLoop(target: string): Promise<Loop> {
  const { path, name } = splitTarget(target);
  const exported = await loadModule(path);
  const loops = [...Object.entries(exported), ...listVariants(exported)].filter((entry): entry is [string, Loop] =>
    isLoop(entry[1]),
  );
  const named = loops.find(([key]) => key === (name ?? 'default'));
  const [only, ...others] = new Set(loops.map(([, loop]) => loop));
  if (named) return named[1];
  if (!only) throw new UsageError(`${path} exports no loop. Add: export default defineLoop({ … })`);
  if (!name && others.length === 0) return only;
  const choices = loops.map(([key]) => `${path}#${key}`).join(', ');
  throw new UsageError(`${path} exports ${name ? `no loop "${name}"` : 'several loops'}. Name one: ${choices}`);
}

/** The models that an eval's file gives the variant that `target` names. Any other module has none. */
export async function loadEvalModels(target: string): Promise<Pick<RuntimeOptions, 'model' | 'models'>> {
  const { path, name = '' } = splitTarget(target);
  const { model, models, variants } = findEval(await loadModule(path)) ?? {};
  return { model: variants?.[name]?.model ?? model, models: variants?.[name]?.models ?? models };
}

function splitTarget(target: string): { path: string; name?: string } {
  const [, path = target, name] = (!existsSync(target) && /^(.+)#([^#]+)$/.exec(target)) || [];
  return { path, name };
}

function findEval(exported: Record<string, unknown>): EvalOptions | undefined {
  return [exported.default, exported].find((one) => 'scorers' in Object(one)) as EvalOptions | undefined;
}

function listVariants(exported: Record<string, unknown>): [string, unknown][] {
  const { loop, variants = {} } = findEval(exported) ?? {};
  const own = Object.entries(variants).map(([name, variant]): [string, unknown] => [name, variant.loop ?? loop]);
  return [...own, ['default', loop]];
}

function entryOf(path: string): string {
  if (!existsSync(path)) throw new UsageError(`Cannot load ${path}: no such file.`);
  if (!statSync(path).isDirectory()) return path;
  const entry = ENTRIES.map((name) => join(path, name)).find((file) => existsSync(file));
  if (!entry) throw new UsageError(`The folder ${path} has none of ${ENTRIES.join(', ')}.`);
  return entry;
}

async function load(file: string): Promise<Record<string, unknown>> {
  const url = pathToFileURL(file).href;
  const packages = [
    ...(locate('loopchart', url) === locate('loopchart', import.meta.url) ? [] : ['loopchart']),
    ...(locate('valibot', url) ? [] : ['valibot']),
  ];
  if (packages.length > 0 || (version > 0 && !isHooked)) lend(packages);
  try {
    return await import(version > 0 ? url + VERSION + version : url);
  } catch (cause) {
    const { code, message = String(cause) } = Object(cause) as NodeJS.ErrnoException;
    const reason =
      code === 'ERR_UNKNOWN_FILE_EXTENSION' && /\.m?ts$/.test(file)
        ? `Node ${process.versions.node} can't run TypeScript. Use Node 22.18 or later, or install tsx and set NODE_OPTIONS='--import tsx'.`
        : cause instanceof SyntaxError
          ? `${message} ("node --check" on the file shows where.)`
          : message;
    throw new UsageError(`Cannot load ${file}: ${reason}`, { cause });
  }
}

function locate(name: string, from: string): string | undefined {
  try {
    return module.createRequire(from).resolve(name);
  } catch {
    return undefined;
  }
}

function lend(packages: readonly string[]): void {
  isHooked = true;
  // Node 20 has only `register`, which later versions deprecate.
  const { registerHooks } = module as { registerHooks?: (hooks: object) => void };
  if (registerHooks) {
    initialize(packages);
    registerHooks({ resolve });
  } else {
    module.register('./own-copy.js', import.meta.url, { data: packages });
  }
}
