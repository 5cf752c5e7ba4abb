import { openSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty, ReadStream } from 'node:tty';
import type { OpenWait, WaitResponse } from 'loopchart';
import { isJsonObject, type JsonObject } from '../../machines/json.js';
import { isForPerson, type Wait } from '../../machines/wait.js';
import { parseJson } from '../../src/adapters/provider/facts.js';
import { screen } from './screen.js';
import type { Paint } from './style.js';
import { indented, inert, localTime, oneLine, visibleFields, visibleJson } from './text.js';

const DRAIN_MS = 30;

/** What the model is told of a tool that runs in a page, where nobody stands in for the page. */
export const NO_PAGE = { error: 'This tool runs in a web page, and the user has none open.' };

type Shown<Whole> = Whole extends Wait ? Omit<Whole, 'waitId'> & { readonly loop: string } : never;

/** What is being asked, in full: an approval covers exactly these params. */
export function describeWait(wait: Shown<Wait>, paint: Paint): string {
  const heading = (text: string): string => `${paint('yellow', '?')} ${paint('bold', oneLine(`${wait.loop} ${text}`))}`;
  const until = wait.deadline === undefined ? '' : ` (until ${localTime(wait.deadline)})`;
  // The bar keeps a model's text from passing for our own lines.
  const quote = (text: string): string => indented(text, `  ${paint('dim', '│')} `);
  switch (wait.kind) {
    case 'approval':
      return `${heading(`wants to run ${wait.action} with${until}:`)}\n${quote(visibleFields(wait.params))}`;
    case 'client':
      return `${heading(`needs the result of ${wait.action}${until}, with:`)}\n${quote(visibleFields(wait.params))}`;
    case 'question':
      return `${heading(`asks${until}:`)}\n${quote(inert(wait.question))}`;
    case 'job':
      return `${heading(`waits for a job${until}:`)}\n${quote(inert(`${wait.question ?? ''}\n${visibleJson(wait.job)}`.trim()))}`;
  }
}

/** The person at the terminal. */
export class Person {
  readonly #keys: ReadStream;
  #mayTypeAhead: boolean;

  private constructor(keys: ReadStream, mayTypeAhead: boolean) {
    this.#keys = keys;
    this.#mayTypeAhead = mayTypeAhead;
  }

  static find({ mayTypeAhead = false } = {}): Person | undefined {
    if (!process.stderr.isTTY) return undefined;
    if (isatty(0)) return new Person(process.stdin as ReadStream, mayTypeAhead);
    try {
      // Standard input holds data, and data must never answer a question.
      return new Person(new ReadStream(openSync('/dev/tty', 'r')), mayTypeAhead);
    } catch {
      return undefined;
    }
  }

  /** Gives nothing if the signal aborts, or if the person presses Ctrl-D. */
  ask(wait: OpenWait, signal: AbortSignal): Promise<WaitResponse | undefined> {
    return screen.hold(async () => {
      if (this.#mayTypeAhead) await this.#drain();
      this.#mayTypeAhead = true;
      process.stderr.write(`\n${describeWait(wait, screen.paint)}\n`);
      const response = await (wait.kind === 'approval'
        ? this.#approval(wait, signal)
        : wait.kind === 'client'
          ? this.#result(signal)
          : this.#answer(signal));
      process.stderr.write('\n');
      return response;
    });
  }

  /** Edited params are shown in full and asked about again, so that only a `y` ever approves. */
  async #approval(
    wait: OpenWait & { kind: 'approval' },
    signal: AbortSignal,
    edited?: JsonObject,
  ): Promise<WaitResponse | undefined> {
    const text = await this.#read(`  Approve? [y/N, ${wait.editable ? 'e to edit, ' : ''}or say why not] `, signal);
    if (text === undefined) return undefined;
    if (/^(y|yes)$/i.test(text)) return { approved: true, ...(edited && { params: edited }) };
    if (!wait.editable || !/^(e|edit)$/i.test(text)) return { approved: false, reason: text.replace(/^(n|no)$/i, '') };
    const params = await this.#params(visibleJson(edited ?? wait.params, 0), signal);
    if (!params) return undefined;
    process.stderr.write(`\n${describeWait({ ...wait, params }, screen.paint)}\n`);
    return this.#approval(wait, signal, params);
  }

  async #params(draft: string, signal: AbortSignal): Promise<JsonObject | undefined> {
    const text = await this.#read('  Params: ', signal, draft);
    if (text === undefined) return undefined;
    const params = parseParams(text);
    if (!params) process.stderr.write('  That is not a JSON object.\n');
    return params ?? this.#params(text, signal);
  }

  async #result(signal: AbortSignal, draft?: string): Promise<WaitResponse | undefined> {
    const text = await this.#read('  Its result [JSON, or say why there is none] ', signal, draft);
    if (text === undefined) return undefined;
    const result = parseJson(text);
    if (result !== undefined) return { result };
    if (!/^["[{]/.test(text)) return text ? { error: text } : NO_PAGE;
    process.stderr.write('  That is not JSON.\n');
    return this.#result(signal, text);
  }

  async #answer(signal: AbortSignal): Promise<WaitResponse | undefined> {
    const text = await this.#read('  Your answer: ', signal);
    if (text === '') return this.#answer(signal);
    return text === undefined ? undefined : { text };
  }

  #read(prompt: string, signal: AbortSignal, draft = ''): Promise<string | undefined> {
    return new Promise((resolve) => {
      const lines = createInterface({ input: this.#keys, output: process.stderr, prompt, signal });
      let text: string | undefined;
      // In raw mode the terminal sends no signal of its own.
      lines.on('SIGINT', () => process.emit('SIGINT'));
      lines.once('line', (line) => {
        text = line.trim();
        lines.close();
      });
      lines.once('close', () => {
        if (text === undefined) process.stderr.write('\n');
        resolve(text);
      });
      lines.prompt();
      if (draft) lines.write(draft);
    });
  }

  /** Keys that were meant for the last question, or for a chat, must not answer this one. */
  async #drain(): Promise<void> {
    this.#keys.setRawMode(true).resume();
    await sleep(DRAIN_MS);
    this.#keys.pause().setRawMode(false);
  }
}

/** Gives undefined if the text is not a JSON object. */
export function parseParams(text: string): JsonObject | undefined {
  const params = parseJson(text);
  return isJsonObject(params) ? params : undefined;
}

/** A job may have a question too, which whoever sits at this machine can answer. */
export function isPutToPerson(wait: OpenWait): boolean {
  return isForPerson(wait) || ('question' in wait && Boolean(wait.question));
}
