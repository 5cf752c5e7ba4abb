import type { Command } from 'commander';
import * as shared from '../flags.js';
import { readLoopLine } from '../loops/read-line.js';
import { checkThread, type RunFlags, startFlags } from './run.js';

export const CHAT_SUMMARY = 'talk with a loop';

export function chatCommand(): Command {
  const command = shared
    .commandNamed('loopchart chat')
    .description(CHAT_SUMMARY)
    .argument('<loop>', 'a name from "loopchart list", or a path such as ./my-loop.js')
    .argument('[text...]', 'the first message');
  return shared.withFlags(command, startFlags('attach a file to the first message (repeatable)'));
}

export async function chat(argv: readonly string[]): Promise<void> {
  const line = await readLoopLine(chatCommand, argv);
  const flags = line.command.opts<RunFlags>();
  checkThread(flags);
  await (await import('../chat/converse.js')).converse(line, flags);
}
