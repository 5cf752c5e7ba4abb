import { appendFile, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { LoopContext } from '../../../machines/loop/context.js';
import type { Message } from '../../../machines/prompt.js';
import type { RunEvent } from '../../define/events.js';
import { RunSecrets } from '../../define/secrets/run-secrets.js';
import { writeOutReply } from '../../model/ask-model.js';
import type { Watcher } from '../../run/watcher.js';
import { makePrivateFolder, safeName } from './save-artifact.js';

const DEFAULT_FOLDER = join('.loopchart', 'debug');

/** The file that each kind of event goes to, after the turn's number. */
const FILES: Partial<Record<RunEvent['type'], string>> = {
  action: 'action',
  'action.failed': 'action',
  op: 'action',
  retry: 'action',
  timeline: 'action',
  wait: 'action',
  'wait.end': 'action',
  spin: 'spin',
  verification: 'verification',
  reflection: 'reflection',
  perception: 'perception',
  compaction: 'compaction',
  result: 'result',
};

/**
 * Writes a folder for each run, with each turn's prompt and action and each guard's verdict, as Markdown. Secrets are
 * masked.
 */
export function createDebugWatcher(
  messagesOf: (context: LoopContext) => readonly Message[],
  folder: string = DEFAULT_FOLDER,
): Watcher {
  const secrets = new RunSecrets();
  let writing = makePrivateFolder(folder);
  // It is awaited at the end. Until then, a failure must not count as unhandled.
  writing.catch(() => {});

  function write(runId: string, iteration: number, file: string, ...blocks: string[]): void {
    const dir = join(folder, safeName(runId));
    writing = writing.then(async () => {
      await mkdir(dir, { recursive: true, mode: 0o700 });
      await appendFile(join(dir, `${String(iteration).padStart(3, '0')}-${file}.md`), `${blocks.join('\n\n')}\n\n`, {
        mode: 0o600,
      });
    });
    writing.catch(() => {});
  }

  return {
    checkpoint({ phase, cause, context }) {
      const { run, iteration, attempts } = context;
      secrets.learnInput(run).learn(context);
      const prompt = phase === 'llm' && secrets.mask(context.prompt);
      if (prompt && cause !== 'steer') {
        const format = prompt.tools ?? prompt.schema;
        const title = `# Turn ${iteration}, attempt ${attempts.faults.length + 1}`;
        write(
          run.id,
          iteration,
          'prompt',
          title,
          ...secrets.mask(messagesOf(context)).map(formatMessage),
          format ? `## Format\n\n${formatJson(format)}` : '',
        );
      }
      if (context.reply && (cause === 'llm.replied' || cause === 'llm.failed'))
        write(run.id, iteration, 'action', '## Reply', fenceText(writeOutReply(secrets.mask(context.reply.raw))));
    },
    event(given) {
      if (given.type === 'steer') secrets.learnSaid(given.text);
      if (!FILES[given.type] && given.type !== 'forge') return;
      const event = secrets.learn(given).mask(given);
      const {
        type,
        seq: _seq,
        at: _at,
        runId,
        loop: _loop,
        iteration,
        depth: _depth,
        parentId: _parentId,
        ...details
      } = event;
      const file = FILES[type];
      if (file) write(runId, iteration, file, `## ${type}`, formatJson(details));
      if (event.type === 'forge')
        write(
          runId,
          iteration,
          `forge-${event.name}`,
          ...event.messages.map(formatMessage),
          '## Reply',
          fenceText(event.reply),
        );
    },
    parked: () => writing,
    end: () => writing,
  };
}

function formatMessage(message: Message): string {
  return `## ${message.role}\n\n${fenceText(writeOutReply({ text: message.content, calls: 'calls' in message ? message.calls : [] }))}`;
}

function formatJson(value: unknown): string {
  return fenceText(JSON.stringify(value, null, 2), 'json');
}

/** Wraps text in a code block. The fence is longer than any in the text, so that the text can't end the block. */
function fenceText(text: string, language = 'text'): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}
