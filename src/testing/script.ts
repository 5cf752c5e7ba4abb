import type { JsonObject } from '../../machines/json.js';
import { toFailure } from '../define/json/failure.js';
import type { ModelRequest } from '../define/model.js';
import { ModelError } from '../model/model-error.js';
import type { Turn } from './turn.js';

/**
 * One entry of a script: a reply, an error to fail with, or a function that returns either for the request. The engine
 * retries after a `new ModelError('transient', 'busy')`.
 */
export type Scripted<T> = T | Error | ((request: ModelRequest) => T | Error | Promise<T | Error>);

/** The model's replies to turns: a list that is used up in order, or one function that answers every turn. */
export type Turns<T = Turn> = readonly Scripted<T>[] | ((request: ModelRequest) => T | Error | Promise<T | Error>);

/** A scripted reply to a forge call: the fields of its output, or the raw text that the model writes. */
export type ForgeReply = JsonObject | string;

/** Scripts for the calls that shouldn't depend on the order of the main list of turns. */
export interface ScriptOptions<T = Turn> {
  /**
   * The replies to forge calls, by the call's name. A list is used up in order, and anything else answers every call.
   *
   * The engine makes these forge calls itself:
   *
   * - `reflect` gives `advice`, after failures in two turns in a row or a spin warning.
   * - `judge_spin` gives `is_spinning`, `reason` and `advice`, when a streak of one action has brought nothing new.
   * - `verify_goal` gives `met`, `reason` and `next_steps`, for verification.
   * - `perceive` gives `topics`, `keywords`, `summary` and `confidence`, for perception.
   * - `summarize_history` gives `summary`, when clearing old results doesn't shorten the history enough.
   * - `summarize_run` gives `summary`, when a limit stops a run that has no answer.
   * - `explain_failure` gives `explanation`, when `init` returns `op.Fail`.
   *
   * The `default` loop adds `route_request`, and `withCapabilities` adds `match_capabilities` and `choose_skills`.
   */
  readonly forge?: Readonly<Record<string, Scripted<ForgeReply> | readonly Scripted<ForgeReply>[]>>;
  /**
   * Separate turns for the loops of these names, such as children that run side by side. Other loops use the main list.
   */
  readonly loops?: Readonly<Record<string, Turns<T>>>;
}

/** The record of what a scripted model or a test server was asked. */
export interface Transcript {
  /** The prompt of each request for a turn, as text, in order. Forge calls aren't included. */
  readonly prompts: readonly string[];
  /** Returns the prompt of each forge call of this name, as text. */
  forgePrompts(name: string): string[];
  /**
   * Throws if a call was unexpected, if a function in the script threw, or if a listed reply is left. End every test
   * with it: a run never rejects, so its result alone may not show these faults.
   */
  assertDone(): void;
}

class Queue<T> {
  readonly #entries: Scripted<T> | readonly Scripted<T>[];
  #used = 0;

  constructor(entries: Scripted<T> | readonly Scripted<T>[]) {
    this.#entries = entries;
  }

  get left(): number {
    return Array.isArray(this.#entries) ? Math.max(0, this.#entries.length - this.#used) : 0;
  }

  take(): Scripted<T> | undefined {
    return Array.isArray(this.#entries) ? this.#entries[this.#used++] : (this.#entries as Scripted<T>);
  }
}

/** Hands out scripted replies, and keeps what it was asked. */
export class Script<T> implements Transcript {
  readonly requests: ModelRequest[] = [];
  readonly #turns: Queue<T>;
  readonly #loops: Map<string, Queue<T>>;
  readonly #forge: Map<string, Queue<ForgeReply>>;
  readonly #faults: string[] = [];

  constructor(turns: Turns<T>, { forge = {}, loops = {} }: ScriptOptions<T>) {
    this.#turns = new Queue<T>(turns);
    this.#loops = new Map(Object.entries(loops).map(([name, entries]) => [name, new Queue<T>(entries)]));
    this.#forge = new Map(Object.entries(forge).map(([name, entries]) => [name, new Queue<ForgeReply>(entries)]));
  }

  get prompts(): string[] {
    return this.requests.filter(({ purpose }) => purpose.kind === 'turn').map(formatPrompt);
  }

  forgePrompts(name: string): string[] {
    return this.requests.filter(({ purpose }) => purpose.kind === 'forge' && purpose.name === name).map(formatPrompt);
  }

  assertDone(): void {
    const left = this.#describeLeft();
    const faults = left ? [...this.#faults, `The script was not used up. Left: ${left}.`] : this.#faults;
    if (faults.length > 0) throw new Error(faults.join('\n'));
  }

  /** Renders the reply to a request. A scripted error is thrown as it is. */
  async answer<R>(
    request: ModelRequest,
    render: { turn(turn: T): R; forge(name: string, reply: ForgeReply): R },
  ): Promise<R> {
    this.requests.push(request);
    const { purpose } = request;
    if (purpose.kind === 'forge') {
      const asked = `the forge call "${purpose.name}"`;
      return this.#play(this.#forge.get(purpose.name), asked, request, (reply) => render.forge(purpose.name, reply));
    }
    const asked = `turn ${purpose.iteration}${purpose.loop && ` of "${purpose.loop}"`}`;
    return this.#play(this.#loops.get(purpose.loop) ?? this.#turns, asked, request, render.turn);
  }

  async #play<V, R>(
    queue: Queue<V> | undefined,
    asked: string,
    request: ModelRequest,
    render: (value: V) => R,
  ): Promise<R> {
    const entry = queue?.take();
    if (entry === undefined) {
      throw this.#recordFault(`The script has no reply for ${asked}. Left: ${this.#describeLeft() || 'nothing'}.`);
    }
    let value: unknown;
    try {
      value = typeof entry === 'function' ? await (entry as (request: ModelRequest) => unknown)(request) : entry;
      if (!(value instanceof Error)) return render(value as V);
    } catch (error) {
      if (error instanceof ModelError || request.signal.aborted) throw error;
      // The engine would turn a failed assertion in a script into a result, or skip it; this keeps it for assertDone.
      throw this.#recordFault(`The script failed on ${asked}: ${toFailure(error).message}`);
    }
    throw value;
  }

  #recordFault(message: string): ModelError {
    this.#faults.push(message);
    return new ModelError('fatal', message);
  }

  #describeLeft(): string {
    const counts: [number, string][] = [
      [this.#turns.left, 'turn(s)'],
      ...[...this.#loops].map(([name, { left }]): [number, string] => [left, `turn(s) of "${name}"`]),
      ...[...this.#forge].map(([name, { left }]): [number, string] => [left, `forge call(s) "${name}"`]),
    ];
    return counts
      .filter(([count]) => count > 0)
      .map(([count, what]) => `${count} ${what}`)
      .join(', ');
  }
}

function formatPrompt({ messages }: ModelRequest): string {
  return messages
    .flatMap((message) => [
      message.content,
      ...(message.role === 'assistant' ? (message.calls ?? []) : []).map((call) => `${call.name}(${call.arguments})`),
    ])
    .filter(Boolean)
    .join('\n\n');
}
