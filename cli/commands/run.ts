import { rm } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import { UsageError } from '../exit.js';
import * as shared from '../flags.js';
import { anchored, findLoop } from '../loops/find-loop.js';
import { oneLine } from '../terminal/text.js';

interface RunFlags extends Omit<shared.ContinueFlags, 'store'> {
  readonly file?: readonly string[];
  readonly maxIterations?: number;
  readonly store?: string | false;
  readonly thread?: string;
}

const ID_LENGTH = 14;

export const RUN_SUMMARY = 'run a shipped loop, or the one in a module';

export function runCommand(): Command {
  const command = shared
    .commandNamed('loopchart run')
    .description(RUN_SUMMARY)
    .argument('<loop>', 'a name from "loopchart list", or a path such as ./my-loop.js')
    .argument('[text...]', 'the task; "-" reads it from standard input');
  return shared.withFlags(command, [
    new Option('-f, --file <path>', 'attach a file; "-" is standard input (repeatable)').argParser(shared.repeated),
    new Option('--max-iterations <n>', 'the most turns that the loop may take').argParser(shared.wholeNumber(1)),
    shared.jsonFlag("the run's result"),
    shared.storeFlag(),
    new Option('--no-store', 'record nothing'),
    new Option('--thread <name>', 'go on with the conversation of this name').argParser(shared.filled),
    ...shared.modelFlags(),
    ...shared.capabilityFlags(),
    ...shared.viewFlags(),
  ]);
}

/** The loop adds flags of its own, so the line is read twice: for the loop's name, and then in full. */
export async function run(argv: readonly string[]): Promise<void> {
  const command = runCommand();
  const [target] = runCommand().parseOptions([...argv]).operands;
  if (target === undefined) {
    // This gives the help, or the error for what is missing.
    command.addHelpText('after', "\nloopchart run <loop> --help adds that loop's own options.");
    command.parse(argv, { from: 'user' });
    throw new UsageError("Put the loop's name first: loopchart run <loop> [text] [options]");
  }
  const loop = await findLoop(target);
  const { localize } = await import('loopchart');
  const checkedOptions = (await import('../loops/option-flags.js')).addOptionFlags(command, loop);
  command.usage(`${oneLine(target)} [text] [options]`).description(oneLine(localize(loop.description)) || RUN_SUMMARY);
  command.parse(argv, { from: 'user' });
  await start(target, loop.name, command.args.slice(1).join(' '), await checkedOptions(), command.opts());
}

async function start(
  target: string,
  loopName: string,
  words: string,
  options: object,
  { store, ...flags }: RunFlags,
): Promise<void> {
  const { file: files = [], thread, maxIterations } = flags;
  if (thread && store === false)
    throw new UsageError('A thread is kept in the store, so --thread and --no-store exclude each other.');
  const [{ Archive }, { follow }, { lasting, readInput }, { chosen }, { randomId }] = await Promise.all([
    import('../runs/archive.js'),
    import('../runs/follow.js'),
    import('../runs/input.js'),
    import('../runs/build-config.js'),
    import('../../src/states/work/run-start.js'),
  ]);
  const input = await readInput(words, files, loopName);
  const archive = store === false ? undefined : new Archive(store);
  const id = randomId(ID_LENGTH);
  const inputs = input.attachments.some(({ ref }) => !ref) ? id : undefined;
  await follow({
    config: { ...chosen(flags), loop: anchored(target), cwd: process.cwd(), maxIterations, inputs },
    archive,
    flags,
    async start({ runtime, loop, meta }, signal) {
      if (!archive) return runtime.run(loop, input.text, { options, attachments: input.attachments, signal });
      const attachments = await lasting(input.attachments, archive.inputsOf(id)).catch(async (thrown) => {
        await rm(archive.inputsOf(id), { recursive: true, force: true });
        throw thrown;
      });
      return runtime.run(loop, input.text, { id, options, attachments, thread, signal, meta: meta() });
    },
  });
}
