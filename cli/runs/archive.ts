import { existsSync, statSync } from 'node:fs';
import { chmod, readdir, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import type { RunFilter, RunSummary, Store, StoredRun } from 'loopchart';
import { makePrivateFolder, safeName } from '../../src/adapters/node/save-artifact.js';
import { isUnowned } from '../../src/store/claims.js';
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

  async list(filter?: RunFilter): Promise<RunSummary[]> {
    return this.exists ? (await this.open()).list(filter) : [];
  }

  /** The id that starts so. A child's or a wait's id stands for its root. */
  async idOf(prefix: string): Promise<string> {
    // A list, since that also has a run whose summary is damaged.
    const idsFrom = async (start: string): Promise<string[]> =>
      (await this.list({ prefix: start })).map(({ id }) => id);
    const found = await idsFrom(prefix);
    if (found.includes(prefix)) return prefix;
    for (const { index } of prefix.matchAll(/(?<=.)\W/g))
      found.push(...(await idsFrom(prefix.slice(0, index))).filter((id) => id.length === index));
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
    return (await isUnowned(await this.open(), id)) ? 'interrupted' : 'running';
  }

  /** Lets `erase` remove runs from the store, and then removes their files. Piped input that a fork still needs is kept. */
  async removing<Result>(erase: (store: Store) => Promise<Result>): Promise<Result> {
    const inputsOf = (summary: RunSummary): string | undefined => buildConfigOf(summary).config.inputs;
    const before = await this.list();
    try {
      return await erase(await this.open());
    } finally {
      const left = await this.list();
      const [kept, needed] = [new Set(left.map(({ id }) => id)), new Set(left.map(inputsOf))];
      const gone = before.filter(({ id }) => !kept.has(id));
      const inputs = gone.flatMap((summary) => inputsOf(summary) ?? []).filter((id) => !needed.has(id));
      await this.#removeFiles(gone, inputs);
    }
  }

  async #removeFiles(runs: readonly RunSummary[], inputs: readonly string[]): Promise<void> {
    const folders = inputs.map((id) => this.inputsOf(id));
    const own = new Set(runs.map(({ id }) => safeName(id)));
    for (const parent of [this.artifacts, join(this.#folder, 'debug')]) {
      const names = existsSync(parent) ? await readdir(parent) : [];
      folders.push(...names.filter((name) => own.has(name.replace(/(\.\d+)+$/, ''))).map((name) => join(parent, name)));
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
