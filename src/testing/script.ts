import type { JsonObject } from '../../machines/json.js';
import { failureOf } from '../define/json/failure.js';
import type { ModelRequest } from '../define/model.js';
import { ModelError } from '../model/model-error.js';
import type { Turn } from './turn.js';

/** A reply, an error to fail with, or a function of the request that gives either. */
export type Scripted<T> = T | Error | ((request: ModelRequest) => T | Error | Promise<T | Error>);

/** Turns in order, or one function that answers every turn. */
export type Turns<T = Turn> = readonly Scripted<T>[] | ((request: ModelRequest) => T | Error | Promise<T | Error>);

/** The fields of a forge call's output, or raw text. */
export type ForgeReply = JsonObject | string;

export interface ScriptOptions<T = Turn> {
  /** Forge replies by the call's name. A list is used up in order; anything else answers every call. */
  readonly forge?: Readonly<Record<string, Scripted<ForgeReply> | readonly Scripted<ForgeReply>[]>>;
  /** Turns for the loops of these names, such as children that run side by side. */
  readonly loops?: Readonly<Record<string, Turns<T>>>;
}

/** What a scripted model or server was asked. */
export interface Transcript {
  /** The prompt of each turn, as text. */
  readonly prompts: readonly string[];
  /** The prompt of each forge call of this name, as text. */
  forgePrompts(name: string): string[];
  /** Throws if a call was unexpected, a function in the script threw, or a listed reply is left. */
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
    return this.requests.filter(({ purpose }) => purpose.kind === 'turn').map(promptText);
  }

  forgePrompts(name: string): string[] {
    return this.requests.filter(({ purpose }) => purpose.kind === 'forge' && purpose.name === name).map(promptText);
  }

  assertDone(): void {
    const left = this.#left();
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
      throw this.#fault(`The script has no reply for ${asked}. Left: ${this.#left() || 'nothing'}.`);
    }
    let value: unknown;
    try {
      value = typeof entry === 'function' ? await (entry as (request: ModelRequest) => unknown)(request) : entry;
      if (!(value instanceof Error)) return render(value as V);
    } catch (error) {
      if (error instanceof ModelError || request.signal.aborted) throw error;
      // The engine would turn a failed assertion in a script into a result, or skip it; this keeps it for assertDone.
      throw this.#fault(`The script failed on ${asked}: ${failureOf(error).message}`);
    }
    throw value;
  }

  #fault(message: string): ModelError {
    this.#faults.push(message);
    return new ModelError('fatal', message);
  }

  #left(): string {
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

function promptText({ messages }: ModelRequest): string {
  return messages
    .flatMap((message) => [
      message.content,
      ...(message.role === 'assistant' ? (message.calls ?? []) : []).map((call) => `${call.name}(${call.arguments})`),
    ])
    .filter(Boolean)
    .join('\n\n');
}
