// A stored conversation, as the commands print it.
import { createRuntime, type Store, type Thread, type ThreadMessage } from 'loopchart';
import { RunSecrets } from '../../src/define/secrets/run-secrets.js';
import { learnRunSecrets } from '../../src/store/mask-run.js';
import type { MessagePart } from '../../src/store/thread/parts.js';
import { type Canvas, drawMessage } from '../terminal/message.js';

/** Gives the thread with the messages that `pick` keeps, and with their secrets masked as they were when they ran. */
export async function readConversation(
  store: Store,
  id: string,
  pick = (messages: readonly ThreadMessage[]): readonly ThreadMessage[] => messages,
): Promise<Thread | undefined> {
  const thread = await createRuntime({ store }).threads.read(id);
  if (!thread) return undefined;
  const picked = pick(thread.messages);
  const [messages, waits]: [ThreadMessage[], Thread['waits'][number][]] = [[], []];
  // A run's messages follow one another, so each run is read once, and only one is held at a time.
  let [runId, secrets] = ['', new RunSecrets()];
  for (const message of picked) {
    if (message.runId !== runId) {
      runId = message.runId;
      const stored = await store.read(runId);
      secrets = stored ? learnRunSecrets(stored) : new RunSecrets();
      waits.push(...secrets.maskRedacted(thread.waits.filter((wait) => isOfRun(wait.runId, runId))));
    }
    messages.push(maskMessage(message, secrets));
  }
  return { ...thread, messages, waits };
}

export function drawConversation({ messages, waits }: Thread, canvas: Canvas): string {
  const open = waits.map(({ waitId }) => waitId);
  return messages
    .flatMap((message) => [...(message.role === 'user' ? [''] : []), ...drawMessage(message, open, canvas)])
    .slice(1)
    .join('\n');
}

/** Whether `id` is that of the run, or of one of its children. */
export function isOfRun(id: string, runId: string): boolean {
  return id === runId || id.startsWith(`${runId}.`);
}

/** What was written for the user to read loses only what a `redact` took out. */
function maskMessage(message: ThreadMessage, secrets: RunSecrets): ThreadMessage {
  const masked = secrets.learn(message).mask(message);
  if (message.role === 'user' || masked.role === 'user') return masked;
  const maskPart = (part: MessagePart): MessagePart =>
    part.type === 'text' || part.type === 'question' ? secrets.maskRedacted(part) : secrets.mask(part);
  const { text, output } = message;
  return { ...masked, ...secrets.maskRedacted({ text, output }), parts: message.parts.map(maskPart) };
}
