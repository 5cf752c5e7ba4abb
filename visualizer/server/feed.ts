import type { ServerResponse } from 'node:http';
import type { RunEvent } from '../../src/define/events.js';
import { toFailure } from '../../src/define/json/failure.js';
import { pushJoined } from '../../src/define/text-stream.js';
import { StepReader } from '../../src/run/shared/step-reader.js';
import type { Runs } from '../live/runs.js';
import type { Update, WatchedStep } from '../protocol.js';

const BATCH_MS = 40;
const STORE_POLL_MS = 1_000;
const STEPS_PER_UPDATE = 2_000;

/** Keeps one page up to date. It sends what the page lacks when the page can take it, so a slow page holds no run back. */
export class Feed {
  readonly #runs: Runs;
  readonly #id: string | undefined;
  readonly #machineId: string | undefined;
  readonly #response: ServerResponse;
  /** Each part as it was last sent. */
  readonly #sent = new Map<string, string>();
  #steps: readonly WatchedStep[] = [];
  #sentSteps = 0;
  #sentPending = 0;
  /** The summary that the stored steps were read for. */
  #readFor: string | undefined;
  #listed: unknown;
  #follower: StepReader | undefined;
  #batch: NodeJS.Timeout | undefined;
  #poll: NodeJS.Timeout | undefined;

  constructor(runs: Runs, { run, machine }: { run?: string; machine?: string }, response: ServerResponse) {
    this.#runs = runs;
    this.#id = run;
    this.#machineId = machine;
    this.#response = response;
    response.writeHead(200, { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' });
    runs.listeners.add(this.#schedule);
    response.on('drain', this.#schedule).on('close', () => this.#stop());
    void this.#pollStore();
  }

  /** Sends what is left, and resolves once it has gone out. */
  end(): Promise<void> {
    this.#stop();
    this.#sendRun(Number.POSITIVE_INFINITY);
    return new Promise((resolve) => this.#response.once('close', resolve).end());
  }

  readonly #schedule = (): void => {
    this.#batch ??= setTimeout(() => {
      this.#batch = undefined;
      if (!this.#response.writableNeedDrain) this.#sendRun(STEPS_PER_UPDATE);
    }, BATCH_MS);
  };

  get #isOpen(): boolean {
    return this.#runs.listeners.has(this.#schedule);
  }

  #stop(): void {
    this.#runs.listeners.delete(this.#schedule);
    clearTimeout(this.#batch);
    clearTimeout(this.#poll);
  }

  /** Another process may be writing to the store. */
  async #pollStore(): Promise<void> {
    const stored = await this.#runs.stored();
    const problem = await this.#readStored().catch((thrown) => toFailure(thrown).message);
    if (!this.#isOpen) return;
    // Comparing a long list by its JSON would cost more than reading it did.
    const news = stored.runs === this.#listed ? {} : { stored };
    this.#listed = stored.runs;
    this.#send(this.#ifChanged({ ...news, live: this.#runs.live, machines: this.#runs.machines.list, problem }));
    this.#sendRun(STEPS_PER_UPDATE);
    this.#poll = setTimeout(() => this.#pollStore(), STORE_POLL_MS);
  }

  async #readStored(): Promise<null> {
    if (this.#id === undefined || this.#runs.recording(this.#id)) return null;
    const { store } = this.#runs;
    const summary = JSON.stringify(await store?.readSummary(this.#id));
    if (summary !== undefined && summary === this.#readFor) return null;
    let news = await this.#follower?.read();
    if (!news) {
      // What was sent may be a recording's, which ends otherwise. And the same id may have been removed and used again.
      this.#follower = store && new StepReader(store, this.#id);
      news = await this.#follower?.read();
      if (!news) throw this.#runs.noSuchRun(this.#id);
      this.#steps = [];
      this.#sentSteps = 0;
    }
    this.#steps = this.#steps.concat(news.steps);
    this.#readFor = summary;
    return null;
  }

  #sendRun(maxSteps: number): void {
    const recording = this.#id === undefined ? undefined : this.#runs.recording(this.#id);
    if (recording && recording.steps !== this.#steps) {
      this.#steps = recording.steps;
      this.#readFor = this.#follower = undefined;
      this.#sentSteps = 0;
    }
    const from = this.#sentSteps;
    const items = this.#steps.slice(from, from + maxSteps);
    this.#sentSteps += items.length;
    if (items.length > 0) this.#sentPending = 0;
    const isBehind = this.#sentSteps < this.#steps.length;
    const pending = recording && !isBehind ? recording.pending.slice(this.#sentPending) : [];
    this.#sentPending += pending.length;

    const { live, breakpoints, machines } = this.#runs;
    const machine = machines.shown(this.#machineId ?? '') ?? null;
    this.#send({
      ...this.#ifChanged({
        live,
        machines: machines.list,
        machine,
        breakpoints: [...breakpoints],
        control: recording?.control ?? null,
      }),
      ...(items.length > 0 && { steps: { from, items } }),
      ...(pending.length > 0 && { pending: pending.reduce<RunEvent[]>(pushJoined, []) }),
    });
    if (isBehind) this.#schedule();
  }

  #ifChanged(parts: Update): Update {
    const changed = Object.entries(parts).filter(([name, part]) => {
      const json = JSON.stringify(part);
      return json !== this.#sent.get(name) && this.#sent.set(name, json);
    });
    return Object.fromEntries(changed);
  }

  #send(update: Update): void {
    if (Object.keys(update).length > 0) this.#response.write(`data: ${JSON.stringify(update)}\n\n`);
  }
}
