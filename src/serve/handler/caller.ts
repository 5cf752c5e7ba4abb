// What every route is given, and what the chat protocols share.
import * as v from 'valibot';
import { isPastDeadline } from '../../../machines/wait.js';
import type { RunSummary } from '../../store/store.js';
import type { Encoder } from '../event-stream.js';
import { Refusal } from '../http.js';
import type { Command } from '../protocol.js';
import type { Settings } from './options.js';
import type { UserRuns } from './user-runs.js';
import type { UserThreads } from './user-threads.js';

export interface Caller {
  readonly request: Request;
  readonly settings: Settings;
  readonly threads: UserThreads;
  readonly runs: UserRuns;
  /** One of the caller's runs, as server-sent events. */
  stream(run: RunSummary, encoder: Encoder): Promise<Response>;
}

export function parse<Schema extends v.GenericSchema>(schema: Schema, value: unknown): v.InferOutput<Schema> {
  const parsed = v.safeParse(schema, value, { abortEarly: true });
  if (parsed.success) return parsed.output;
  const [issue] = parsed.issues;
  const problem = issue.expected === 'never' ? 'is unknown' : 'is missing, or of the wrong kind';
  throw new Refusal(400, `${issue.path ? `"${v.getDotPath(issue)?.slice(0, 100)}"` : 'The body'} ${problem}.`);
}

/** Only bytes that came in the request: a URL would have the server fetch what a user names. */
export async function fileOf(url: string, name: string | undefined): Promise<File> {
  if (!url.startsWith('data:')) throw new Refusal(400, 'Send a file as data, not as a link.');
  const response = await fetch(url).catch(() => {
    throw new Refusal(400, "A file's data can't be read.");
  });
  const blob = await response.blob();
  return new File([blob], name ?? 'file', { type: blob.type });
}

/** The run of this thread that a wait belongs to, open or not. A wait's id starts with its root's. */
export async function runOfWait({ runs, threads }: Caller, threadId: string, waitId: string): Promise<RunSummary> {
  const run = await threads.runIn(threadId, waitId.replace(/(\.\d+)*:\d+$/, ''));
  if (!run || !(await runs.waitOf(run, waitId))) throw new Refusal(404, 'This thread has no such wait.');
  return run;
}

/** Someone else may have answered first. The client can't know, and is shown what came of that instead. */
export async function answer({ runs }: Caller, run: RunSummary, command: Command & { type: 'respond' }): Promise<void> {
  await runs.command(run.id, command).catch(async (thrown: unknown) => {
    const isOpen = (await runs.ownedRun(run.id)).waits?.some(
      (wait) => wait.waitId === command.waitId && !isPastDeadline(wait),
    );
    if (isOpen || !(thrown instanceof Refusal)) throw thrown;
  });
}
