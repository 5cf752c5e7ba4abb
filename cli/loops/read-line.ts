import type { Command } from 'commander';
import type { Loop } from 'loopchart';
import { UsageError } from '../exit.js';
import { oneLine } from '../terminal/text.js';
import { findLoop } from './find-loop.js';

export interface LoopLine {
  /** The loop as it was named. */
  readonly target: string;
  readonly loop: Loop;
  readonly words: string;
  readonly options: object;
  readonly command: Command;
}

/** The loop adds flags of its own, so the line is read twice: for the loop's name, and then in full. */
export async function readLoopLine(create: () => Command, argv: readonly string[]): Promise<LoopLine> {
  const command = create();
  const [target] = create().parseOptions([...argv]).operands;
  if (target === undefined) {
    // This gives the help, or the error for what is missing.
    command.addHelpText('after', `\n${command.name()} <loop> --help adds that loop's own options.`);
    command.parse(argv, { from: 'user' });
    throw new UsageError(`Put the loop's name first: ${command.name()} <loop> [text] [options]`);
  }
  const loop = await findLoop(target);
  const { localize } = await import('loopchart');
  const checkedOptions = (await import('./option-flags.js')).addOptionFlags(command, loop);
  command
    .usage(`${oneLine(target)} [text] [options]`)
    .description(oneLine(localize(loop.description)) || command.description());
  command.parse(argv, { from: 'user' });
  return { target, loop, words: command.args.slice(1).join(' '), options: await checkedOptions(), command };
}
