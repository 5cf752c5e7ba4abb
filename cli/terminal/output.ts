// Standard output carries a command's result, and nothing else.

import { Console } from 'node:console';
import { Writable } from 'node:stream';
import { toFailure } from '../../src/define/json/failure.js';
import { EXIT } from '../exit.js';
import { screen } from './screen.js';
import { inert, oneLine, visibleJson } from './text.js';

let unwritten: Error | undefined;

export function guardOutput(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader that has seen enough, as `head` does, is no failure. A full disk is.
    if (error.code !== 'EPIPE') unwritten ??= error;
  });
  // What a loop logs is progress too.
  globalThis.console = new Console(
    new Writable({
      write(chunk, _, done): void {
        screen.line(inert(String(chunk).replace(/\n$/, '')));
        done();
      },
    }),
  );
}

/** The text must be inert already. */
export function print(text: string): void {
  process.stdout.write(text.endsWith('\n') ? text : `${text}\n`);
}

export function printJson(value: unknown): void {
  print(visibleJson(value));
}

export function printError(thrown: unknown): void {
  screen.status(undefined);
  const message = toFailure(thrown).message;
  screen.line(`${screen.paint('red', 'loopchart:')} ${oneLine(message)}`);
}

const drained = (stream: NodeJS.WriteStream): Promise<unknown> => new Promise((done) => stream.write('', done));

/** Exits once all is written, even if a loop has left a timer or a socket open. */
export async function exit(code: number): Promise<never> {
  await drained(process.stdout);
  await new Promise((done) => setImmediate(done));
  if (unwritten) printError(`Cannot write the output: ${unwritten.message}`);
  await drained(process.stderr);
  process.exit(unwritten ? EXIT.failed : code);
}
