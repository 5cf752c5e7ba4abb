import { UsageError } from '../exit.js';
import type { Archive } from '../runs/archive.js';
import { drawConversation, isOfRun, readConversation } from '../runs/conversation.js';
import { describeWaits } from '../runs/report.js';
import { print, printJson } from '../terminal/output.js';
import { painterFor } from '../terminal/style.js';

export async function showThread(name: string, archive: Archive, json = false): Promise<void> {
  const thread = archive.exists ? await readConversation(await archive.open(), name) : undefined;
  if (!thread) throw new UsageError(`There is no conversation "${name}" in ${archive.path}.`);
  if (json) return printJson(thread);
  const paint = painterFor(process.stdout);
  const waiting = thread.messages.filter((message) => message.role === 'assistant' && message.status === 'waiting');
  const commands = waiting.map(({ runId }) => {
    const waits = thread.waits.filter((wait) => isOfRun(wait.runId, runId));
    return describeWaits(runId, waits, ['--store', archive.path], paint);
  });
  print([drawConversation(thread, { paint, columns: process.stdout.columns || 120 }), ...commands].join('\n\n'));
}
