import { existsSync, statSync } from 'node:fs';
import { chmod, readdir, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import type { RunSummary, Store, StoredRun } from 'loopchart';
import { makePrivateFolder, safeName } from '../../src/adapters/node/save-artifact.js';
import { UsageError } from '../exit.js';
import type { Standing } from '../terminal/outcome.js';
import { buildConfigOf } from './build-config.js';

const DEFAULT_FOLDER = '.loopchart';
const MAX_NAMED = 5;

/** Where runs are recorded: the store's file, and beside it their artifacts and piped input. */
export class Archive {
  /** What `--store` takes. */
  readonly path: string;
  readonly #file: string;
  readonly #folder: string;
  #store: Promise<Store> | undefined;

  constructor(path: string = DEFAULT_FOLDER) {
    this.path = resolve(path);
    const isFile = existsSync(this.path) ? statSync(this.path).isFile() : /\.(db|sqlite3?)$/i.test(path);
    this.#file = isFile ? this.path : join(this.path, 'runs.db');
    const isUsual = basename(this.#file) === 'runs.db';
    this.#folder = isUsual ? dirname(this.#file) : `${this.#file}.files`;
  }

  get artifacts(): string {
    return join(this.#folder, 'artifacts');
  }

  get exists(): boolean {
    return existsSync(this.#file);
  }

  inputsOf(id: string): string {
    return join(this.#folder, 'inputs', safeName(id));
  }

  /** Makes the store if need be. Commands that only read ask `exists` first. */
  open(): Promise<Store> {
    this.#store ??= this.#prepare().then(async () => {
      const store = (await import('loopchart/sqlite')).sqliteStore(this.#file);
      // Closing moves the write-ahead log into the file, so that a copy of the file alone has every run.
      process.once('exit', () => store.close());
      return store;
    });
    return this.#store;
  }

  async list(): Promise<RunSummary[]> {
    return this.exists ? (await this.open()).list() : [];
  }

  /** The id that starts so. A child's or a wait's id stands for its root. */
  async idOf(prefix: string): Promise<string> {
    const ids = (await this.list()).map(({ id }) => id);
    if (ids.includes(prefix)) return prefix;
    const found = ids.filter(
      (id) => id.startsWith(prefix) || (prefix.startsWith(id) && /^\W/.test(prefix.slice(id.length))),
    );
    if (prefix === '' || found[0] === undefined) throw new UsageError(`There is no run "${prefix}" in ${this.path}.`);
    if (found.length === 1) return found[0];
    throw new UsageError(
      `"${prefix}" could be ${found.slice(0, MAX_NAMED).join(', ')}${found.length > MAX_NAMED ? ' and more' : ''}.`,
    );
  }

  async read(prefix: string): Promise<StoredRun> {
    const id = await this.idOf(prefix);
    const stored = await (await this.open()).read(id);
    if (!stored) throw new UsageError(`The run ${id} has just been removed.`);
    return stored;
  }

  /** A crashed run still says `running`, but nobody owns it. */
  async standingOf({ id, status }: RunSummary): Promise<Standing> {
    if (status !== 'running') return status;
    const lease = await (await this.open()).claim(`run:${id}`);
    await lease?.release();
    return lease ? 'interrupted' : 'running';
  }

  /** Removes a run with its files, but keeps piped input that a fork still needs. */
  async remove(id: string): Promise<void> {
    const inputsOf = (summary: RunSummary): string | undefined => buildConfigOf(summary).config.inputs;
    const all = await this.list();
    const [inputs] = all.filter((summary) => summary.id === id).map(inputsOf);
    await (await this.open()).remove(id);
    const isShared = all.some((summary) => summary.id !== id && inputsOf(summary) === inputs);
    const folders = inputs && !isShared ? [this.inputsOf(inputs)] : [];
    const own = safeName(id);
    for (const parent of [this.artifacts, join(this.#folder, 'debug')]) {
      const names = existsSync(parent) ? await readdir(parent) : [];
      folders.push(...names.filter((name) => name.replace(/(\.\d+)+$/, '') === own).map((name) => join(parent, name)));
    }
    for (const folder of folders) await rm(folder, { recursive: true, force: true });
  }

  async #prepare(): Promise<void> {
    if (this.exists) return;
    try {
      await makePrivateFolder(dirname(this.#file));
      // Debug files or a person may have made the usual folder already.
      if (basename(this.#folder) !== DEFAULT_FOLDER) return;
      await chmod(this.#folder, 0o700);
      if (!existsSync(join(this.#folder, '.gitignore'))) await writeFile(join(this.#folder, '.gitignore'), '*\n');
    } catch (thrown) {
      const { code } = thrown as NodeJS.ErrnoException;
      throw new UsageError(
        `Cannot record runs in ${this.path} (${code}). Name another place with --store, or use --no-store.`,
      );
    }
  }
}
