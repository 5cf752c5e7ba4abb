import type { OpenWait, StoredRun, WaitResponse } from 'loopchart';
import { isPastDeadline } from '../../machines/wait.js';
import { learnRunSecrets } from '../../src/store/mask-run.js';
import { UsageError } from '../exit.js';
import type { ContinueFlags } from '../flags.js';
import { Archive } from '../runs/archive.js';
import { asArguments, chosen } from '../runs/build-config.js';
import { drawConversation, readConversation } from '../runs/conversation.js';
import { follow } from '../runs/follow.js';
import { recall } from '../runs/recall.js';
import { countCalls, openWaits } from '../runs/stored.js';
import { describeWait, parseParams } from '../terminal/ask.js';
import { screen } from '../terminal/screen.js';
import { resume } from './resume.js';

interface AnswerFlags {
  readonly approve?: boolean;
  readonly deny?: boolean;
  readonly reason?: string;
  readonly text?: string;
  /** These two hold JSON that has been checked. */
  readonly params?: string;
  readonly result?: string;
  readonly error?: string;
}

const ANSWER_FLAGS = ['approve', 'deny', 'reason', 'text', 'params', 'result', 'error'] as const;

export async function respond(
  prefix: string,
  words: readonly string[],
  flags: ContinueFlags & AnswerFlags,
): Promise<void> {
  const archive = new Archive(flags.store);
  const stored = await archive.read(prefix);
  const { id } = stored.summary;
  // A wait's id starts with its run's, which tells it from the first word of an answer.
  const isWaitId = (word = ''): boolean => word.startsWith(id) && /^[.\d]*:\d+$/.test(word.slice(id.length));
  const [waitId] = [words[0], prefix].filter(isWaitId);
  const rest = isWaitId(words[0]) ? words.slice(1) : words;
  if (rest.length > 0 && flags.text !== undefined) throw new UsageError(`"${rest[0]}" is not a wait of the run ${id}.`);
  const answer = { ...flags, text: rest.length > 0 ? rest.join(' ') : flags.text };
  const waits = waitsMeant(stored, waitId);
  if (ANSWER_FLAGS.every((name) => answer[name] === undefined)) return resume(id, flags);

  const [wait] = waits;
  if (!wait || waits.length > 1)
    throw new UsageError(
      `The run ${id} has several waits. Name one after its id: ${waits.map((one) => one.waitId).join(', ')}`,
    );
  if (isPastDeadline(wait))
    throw new UsageError(
      `The deadline of the wait ${wait.waitId} has passed. "loopchart resume" goes on without an answer.`,
    );
  const response = responseTo(wait, answer);
  const config = await recall(stored, flags);
  const unrecorded = asArguments(chosen(flags));
  if (!waitId)
    await showWhatIsAnswered(
      stored,
      { ...wait, ...('params' in response && { params: response.params }) } as OpenWait,
      archive,
    );
  await follow({
    config,
    archive,
    flags,
    unrecorded,
    earlierCalls: countCalls(stored),
    start: ({ runtime, loop }) => runtime.respond(loop, id, wait.waitId, response),
  });
}

/** Whoever names no wait may not have seen it, nor the message that led to it. */
async function showWhatIsAnswered(stored: StoredRun, wait: OpenWait, archive: Archive): Promise<void> {
  const { id, thread } = stored.summary;
  const own =
    thread && (await readConversation(await archive.open(), thread, (all) => all.filter(({ runId }) => runId === id)));
  if (own) screen.line(drawConversation(own, screen));
  screen.line(describeWait(learnRunSecrets(stored).maskRedacted(wait), screen.paint));
}

function waitsMeant(stored: StoredRun, waitId: string | undefined): OpenWait[] {
  const waits = openWaits(stored).filter((wait) => waitId === undefined || wait.waitId === waitId);
  if (waits.length > 0) return waits;
  if (waitId) throw new UsageError(`The wait ${waitId} is not open: it is unknown, or has been answered already.`);
  throw new UsageError(`The run ${stored.summary.id} waits for nothing. Its status is "${stored.summary.status}".`);
}

function responseTo(wait: OpenWait, answer: AnswerFlags): WaitResponse {
  const { approve, deny, reason, text, params, result, error } = answer;
  const hasOnly = (...names: string[]): boolean =>
    ANSWER_FLAGS.every((name) => answer[name] === undefined || names.includes(name));
  const refuse = (what: string): never => {
    throw new UsageError(`The wait ${wait.waitId} is ${what}.`);
  };
  if (wait.kind === 'client') {
    if (!hasOnly('result', 'error'))
      refuse('the call of a tool that runs in a page. Answer it with --result or --error');
    return result === undefined ? { error: String(error) } : { result: JSON.parse(result) };
  }
  if (wait.kind !== 'approval')
    return hasOnly('text') ? { text: String(text) } : refuse(`a ${wait.kind}. Answer it with --text`);
  if (!(approve || deny) || !hasOnly('approve', 'deny', 'reason', 'params'))
    refuse('an approval. Answer it with --approve, or with --deny and maybe --reason');
  if (params === undefined) return { approved: approve === true, reason };
  if (!wait.editable) refuse(`for ${wait.action}, which is not editable. Leave out --params`);
  const written = parseParams(params);
  if (!written) throw new UsageError('--params takes a JSON object.');
  return { approved: true, reason, params: written };
}
