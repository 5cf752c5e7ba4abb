import type { OpenWait, StoredRun, WaitResponse } from 'loopchart';
import { isPastDeadline, takesDecision } from '../../machines/wait.js';
import { secretsOf } from '../../src/store/mask-run.js';
import { UsageError } from '../exit.js';
import type { ContinueFlags } from '../flags.js';
import { Archive } from '../runs/archive.js';
import { asArguments, chosen } from '../runs/build-config.js';
import { follow } from '../runs/follow.js';
import { recall } from '../runs/recall.js';
import { countCalls, openWaits } from '../runs/stored.js';
import { describeWait } from '../terminal/ask.js';
import { screen } from '../terminal/screen.js';
import { resume } from './resume.js';

interface AnswerFlags {
  readonly approve?: boolean;
  readonly deny?: boolean;
  readonly reason?: string;
  readonly text?: string;
}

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
  if (!answer.approve && !answer.deny && answer.text === undefined && !answer.reason) return resume(id, flags);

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
  const config = recall(stored, flags);
  const unrecorded = asArguments(chosen(flags));
  if (!waitId) screen.line(describeWait(secretsOf(stored).maskRedacted(wait), screen.paint));
  await follow({
    config,
    archive,
    flags,
    unrecorded,
    earlierCalls: countCalls(stored),
    start: ({ runtime, loop }) => runtime.respond(loop, id, wait.waitId, response),
  });
}

function waitsMeant(stored: StoredRun, waitId: string | undefined): OpenWait[] {
  const waits = openWaits(stored).filter((wait) => waitId === undefined || wait.waitId === waitId);
  if (waits.length > 0) return waits;
  if (waitId) throw new UsageError(`The wait ${waitId} is not open: it is unknown, or has been answered already.`);
  throw new UsageError(`The run ${stored.summary.id} waits for nothing. Its status is "${stored.summary.status}".`);
}

function responseTo({ kind, waitId }: OpenWait, { approve, deny, reason, text }: AnswerFlags): WaitResponse {
  if (takesDecision({ kind })) {
    if ((approve || deny) && text === undefined) return { approved: approve === true, reason };
    throw new UsageError(
      `The wait ${waitId} is an approval. Answer it with --approve, or with --deny and maybe --reason.`,
    );
  }
  if (text !== undefined && !approve && !deny && !reason) return { text };
  throw new UsageError(`The wait ${waitId} is a ${kind}. Answer it with --text.`);
}
