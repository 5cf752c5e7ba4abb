// A conversation in the terminal: a run for each message, all in one thread.
import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { Attachment, Run } from 'loopchart';
import { fileAttachment } from 'loopchart/node';
import { isPictureOrPdf } from '../../src/define/media-type.js';
import { unmaskedNotice } from '../../src/states/work/keep-files.js';
import { randomId } from '../../src/states/work/run-start.js';
import type { RunFlags } from '../commands/run.js';
import { EXIT, UsageError } from '../exit.js';
import { interruption } from '../interruption.js';
import { anchored } from '../loops/find-loop.js';
import type { LoopLine } from '../loops/read-line.js';
import { Archive } from '../runs/archive.js';
import { asArguments, chosen } from '../runs/build-config.js';
import { drawConversation, readConversation } from '../runs/conversation.js';
import { attend } from '../runs/follow.js';
import { describeWaits } from '../runs/report.js';
import { printable, secretsOfRun } from '../runs/secrets.js';
import { setUp } from '../runs/setup.js';
import { Person } from '../terminal/ask.js';
import { drawSources } from '../terminal/message.js';
import { answerOf, endingOf } from '../terminal/outcome.js';
import { print, printError } from '../terminal/output.js';
import { screen } from '../terminal/screen.js';
import { oneLine, shellCommand } from '../terminal/text.js';
import { messages } from './messages.js';
import { streamAnswer } from './stream-answer.js';

const THREAD_NAME_LENGTH = 8;
const RUNS_SHOWN_AGAIN = 3;

const note = (text: string): void => screen.line(screen.paint('dim', text));

export async function converse(
  { target, words, options: given }: LoopLine,
  { store, ...flags }: RunFlags,
): Promise<void> {
  const { file: files = [], thread = randomId(THREAD_NAME_LENGTH), maxIterations } = flags;
  let attachments = files.map(attach);
  const archive = store === false ? undefined : new Archive(store);
  const viewer = flags.view ? await (await import('../runs/viewer.js')).startViewer(archive, flags) : undefined;
  const config = { ...chosen(flags), loop: anchored(target), cwd: process.cwd(), maxIterations };
  const setup = await setUp(config, archive, viewer && [viewer.watch]);
  const { runtime, loop } = setup;
  const storeFlags = store ? ['--store', store] : [];
  let last: { text: string; id: string } | undefined;
  let isTerminated = false;
  let options: { dir?: unknown } = given;
  const takesFolder = 'dir' in Object(loop.optionsSchema?.properties);
  const help = `/attach <file> adds a file to your next message, ${takesFolder ? '/dir <folder> names the folder to work in, ' : ''}/retry asks again, and /exit or Ctrl-D leaves.`;

  /** Ctrl-C cancels this run alone. */
  async function follow(start: () => Run<object, unknown> | Promise<Run<object, unknown>>) {
    const done = new AbortController();
    const terminate = (): void => {
      isTerminated = true;
    };
    process.on('SIGTERM', terminate);
    try {
      const signal = interruption(done.signal);
      const run = (await start()) as Run;
      viewer?.adopt(run, setup);
      streamAnswer(run);
      const person = Person.find({ mayTypeAhead: true });
      const ended = await attend(run, { archive, flags }, signal, { person, showsAnswer: true });
      const result = ended && printable(ended, secretsOfRun(run));
      if (!result) {
        screen.line(`\n${describeWaits(run.id, secretsOfRun(run).maskRedacted(run.waits), storeFlags, screen.paint)}`);
        run.detach();
        await run.result;
      } else {
        const output = result.answer ? undefined : answerOf(result);
        if (output) print(output);
        for (const line of drawSources(result.sources, screen.paint)) screen.line(line);
        if (result.status !== 'completed' || !(result.answer || output))
          screen.line(endingOf(result, screen.paint, []));
      }
      // A script must be able to tell that a message failed.
      if (result?.status === 'failed' && !process.stdin.isTTY) process.exitCode = EXIT.failed;
    } finally {
      process.off('SIGTERM', terminate);
      done.abort();
    }
  }

  function send(text: string, replace?: string): Promise<void> {
    const attached = attachments;
    attachments = [];
    return follow(() => {
      const run = runtime.run(loop, text, { thread, replace, options, attachments: attached, meta: setup.meta() });
      last = { text, id: run.id };
      return run;
    });
  }

  async function obey(line: string): Promise<void> {
    const [, command, rest = ''] = /^\/(attach|dir|retry|help)(?: +(.*))?$/.exec(line) ?? [];
    if (!command) return send(line);
    if (command === 'retry') return last ? send(last.text, last.id) : note('There is no message to send again.');
    if (command === 'dir') return useFolder(rest);
    if (command === 'help' || rest === '') return note(help);
    const attachment = attach(pathIn(rest));
    attachments.push(attachment);
    note(`${oneLine(rest)} goes with your next message.`);
    warnIfUnmasked(attachment);
  }

  /** The run says so too, but by then the file is on its way. */
  function warnIfUnmasked({ name, mediaType = '' }: Attachment): void {
    if (loop.config.redact && loop.config.showAttachments && isPictureOrPdf(mediaType))
      screen.line(screen.paint('yellow', unmaskedNotice(oneLine(name))));
  }

  function useFolder(typed: string): void {
    if (!takesFolder) throw new UsageError(`${loop.name} works in no folder. /attach <file> adds a file.`);
    if (typed) {
      const dir = resolve(pathIn(typed));
      if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory()) throw new UsageError(`There is no folder ${dir}.`);
      options = { ...options, dir };
    }
    const again = typed && last ? ' /retry sends your last message again.' : '';
    note(
      options.dir ? `The folder is ${oneLine(String(options.dir))}.${again}` : 'No folder is set. Type /dir <folder>.',
    );
  }

  try {
    setup.announce(thread, 'thread');
    if (viewer) screen.line(`Visualizer: ${screen.paint('cyan', viewer.url)}`);
    if (process.stdin.isTTY) note(help);
    const earlier = (await runtime.threads.read(thread))?.messages ?? [];
    if (archive && earlier.length > 0) await showAgain(archive, thread);
    last = earlier.findLast(({ id, runId }) => id === runId);
    for (const message of earlier)
      if (message.role === 'assistant' && message.status === 'waiting')
        await follow(() => runtime.resume(loop, message.runId)).catch(printError);
    if (words) await send(words);
    attachments.forEach(warnIfUnmasked);
    for await (const message of isTerminated ? [] : messages()) {
      const line = message.trim();
      if (line === '/exit' || line === '/quit') break;
      if (line) await obey(line).catch(printError);
      if (isTerminated) break;
    }
    if (isTerminated) process.exitCode = EXIT.cancelled;
    const again = ['loopchart', 'chat', target, '--thread', thread, ...storeFlags, ...asArguments(chosen(flags))];
    if (typeof options.dir === 'string') again.push('--dir', options.dir);
    if (archive && last) note(`To come back: ${shellCommand(again)}`);
  } finally {
    await viewer?.close();
    await setup.close();
  }
}

/** A terminal quotes or escapes the path of what is dropped on it, and no shell is there to expand `~`. */
function pathIn(typed: string): string {
  const unquoted = /^(['"])(.*)\1$/.exec(typed)?.[2] ?? typed.replaceAll('\\ ', ' ');
  return unquoted.replace(/^~(?=$|\/)/, () => homedir());
}

function attach(path: string): Attachment {
  try {
    return fileAttachment(path);
  } catch (cause) {
    throw new UsageError((cause as Error).message, { cause });
  }
}

async function showAgain(archive: Archive, name: string): Promise<void> {
  const thread = await readConversation(await archive.open(), name, (all) => {
    const runIds = [...new Set(all.map(({ runId }) => runId))];
    if (runIds.length > RUNS_SHOWN_AGAIN)
      note(
        `For the earlier messages: ${shellCommand(['loopchart', 'show', '--thread', name, '--store', archive.path])}`,
      );
    const latest = runIds.slice(-RUNS_SHOWN_AGAIN);
    return all.filter(({ runId }) => latest.includes(runId));
  });
  if (thread) screen.line(`\n${drawConversation(thread, screen)}`);
}
