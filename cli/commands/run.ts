import { rm } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import { UsageError } from '../exit.js';
import * as shared from '../flags.js';
import { anchored } from '../loops/find-loop.js';
import { readLoopLine } from '../loops/read-line.js';

export interface RunFlags extends Omit<shared.ContinueFlags, 'store'> {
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
  const flags = startFlags('attach a file; "-" is standard input (repeatable)');
  return shared.withFlags(command, flags.toSpliced(2, 0, shared.jsonFlag("the run's result")));
}

export function startFlags(fileHelp: string): Option[] {
  return [
    new Option('-f, --file <path>', fileHelp).argParser(shared.repeated),
    new Option('--max-iterations <n>', 'the most turns that the loop may take').argParser(shared.wholeNumber(1)),
    shared.storeFlag(),
    new Option('--no-store', 'record nothing'),
    new Option('--thread <name>', 'go on with the conversation of this name').argParser(shared.filled),
    ...shared.modelFlags(),
    ...shared.capabilityFlags(),
    ...shared.viewFlags(),
  ];
}

export function checkThread({ thread, store }: RunFlags): void {
  if (thread && store === false)
    throw new UsageError('A thread is kept in the store, so --thread and --no-store exclude each other.');
}

export async function run(argv: readonly string[]): Promise<void> {
  const { target, loop, words, options, command } = await readLoopLine(runCommand, argv);
  checkThread(command.opts());
  await start(target, loop.name, words, options, command.opts());
}

async function start(
  target: string,
  loopName: string,
  words: string,
  options: object,
  { store, ...flags }: RunFlags,
): Promise<void> {
  const { file: files = [], thread, maxIterations } = flags;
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
    async start({ runtime, loop, meta }) {
      if (!archive) return runtime.run(loop, input.text, { options, attachments: input.attachments });
      const attachments = await lasting(input.attachments, archive.inputsOf(id)).catch(async (thrown) => {
        await rm(archive.inputsOf(id), { recursive: true, force: true });
        throw thrown;
      });
      return runtime.run(loop, input.text, { id, options, attachments, thread, meta: meta() });
    },
  });
}
