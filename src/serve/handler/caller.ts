// What every route is given, and what the chat protocols share.
import * as v from 'valibot';
import { isPastDeadline } from '../../../machines/wait.js';
import type { RunSummary } from '../../store/store.js';
import type { Encoder } from '../event-stream.js';
import { Refusal } from '../http.js';
import type { Command } from '../protocol.js';
import type { HandlerSettings } from './options.js';
import type { UserRuns } from './user-runs.js';
import type { UserThreads } from './user-threads.js';

export interface Caller {
  readonly request: Request;
  readonly settings: HandlerSettings;
  readonly threads: UserThreads;
  readonly runs: UserRuns;
  /** Streams one of the caller's runs as server-sent events. */
  stream(run: RunSummary, encoder: Encoder): Promise<Response>;
}

export function parse<Schema extends v.GenericSchema>(schema: Schema, value: unknown): v.InferOutput<Schema> {
  const parsed = v.safeParse(schema, value, { abortEarly: true });
  if (parsed.success) return parsed.output;
  const [issue] = parsed.issues;
  const problem = issue.expected === 'never' ? 'is unknown' : 'is missing, or of the wrong kind';
  throw new Refusal(400, `${issue.path ? `"${v.getDotPath(issue)?.slice(0, 100)}"` : 'The body'} ${problem}.`);
}

/**
 * Reads a file from a `data:` URL. Any other URL is refused, since the server would fetch an address that a user chose.
 */
export async function readDataUrl(url: string, name: string | undefined): Promise<File> {
  if (!url.startsWith('data:')) throw new Refusal(400, 'Send a file as data, not as a link.');
  const response = await fetch(url).catch(() => {
    throw new Refusal(400, "A file's data can't be read.");
  });
  const blob = await response.blob();
  return new File([blob], name ?? 'file', { type: blob.type });
}

/**
 * Finds the root run of a wait in this thread, whether or not the wait is still open. A wait's id starts with that
 * run's id.
 */
export async function findRunOfWait({ runs, threads }: Caller, threadId: string, waitId: string): Promise<RunSummary> {
  const run = await threads.findRun(threadId, waitId.replace(/(\.\d+)*:\d+$/, ''));
  if (!run || !(await runs.findWait(run, waitId))) throw new Refusal(404, 'This thread has no such wait.');
  return run;
}

/**
 * Answers a wait. A refusal is ignored if the wait is no longer open: someone else may have answered first, and the
 * client is then shown what came of that.
 */
export async function answerWait(
  { runs }: Caller,
  run: RunSummary,
  command: Command & { type: 'respond' },
): Promise<void> {
  await runs.command(run.id, command).catch(async (thrown: unknown) => {
    const isOpen = (await runs.readOwnedRun(run.id)).waits?.some(
      (wait) => wait.waitId === command.waitId && !isPastDeadline(wait),
    );
    if (isOpen || !(thrown instanceof Refusal)) throw thrown;
  });
}
