import { onAbort, sleep, unlessAborted } from '../../define/abort.js';
import type { Deadline } from '../provider/deadline.js';
import type { JoinedDeltas } from '../provider/joined-deltas.js';
import { Pace } from '../provider/pace.js';
import type { WireEnd } from '../provider/provider-model.js';
import { toProviderFailure } from './failure.js';
import type { LanguageModel, StreamPart } from './language-model.js';
import type { PartReader } from './part-reader.js';

/** How long a server may keep the body open after the reply's end. */
const drainMs = 250;

/**
 * Sends the call and feeds its stream to `reply`, which gives to `deltas`. Rejects with a `Failure`, or with what the
 * deltas' reader threw.
 */
export async function readStream(
  model: LanguageModel,
  call: object,
  reply: PartReader,
  deltas: JoinedDeltas,
  deadline: Deadline,
): Promise<WireEnd> {
  const hangUp = new AbortController();
  const abortSignal = AbortSignal.any([deadline.signal, hangUp.signal]);
  // A provider may ignore the signal, or report it as an error of its own.
  const failAs =
    (kind: 'fatal' | 'transient') =>
    (thrown: unknown): never => {
      deadline.signal.throwIfAborted();
      throw toProviderFailure(thrown, kind);
    };
  const { stream } = await unlessAborted(
    async () => model.doStream({ ...call, abortSignal } as never),
    deadline.signal,
  ).catch(failAs('fatal'));
  const reader = (stream as ReadableStream<StreamPart>).getReader();
  // Cancelling ends the pending read at once, whatever the provider does.
  const stopListening = onAbort(deadline.signal, () => void reader.cancel().catch(() => {}));
  const failToRead = failAs('transient');
  const pace = new Pace();
  let tokens = 0;
  // A stream can't say whether more has arrived. After a beat, the parts that have piled up all come before this timer.
  let lull: Promise<void> | undefined;
  try {
    while (!reply.finished) {
      if (!lull) deltas.flush();
      const reading = reader.read().catch(failToRead);
      if (lull && !(await Promise.race([reading, lull]))) {
        lull = undefined;
        deltas.flush();
      }
      const { value: part } = await reading;
      const beat = part?.type.endsWith('-delta') && pace.pause(tokens++);
      if (beat) {
        deltas.flush();
        await beat;
        lull = sleep(0);
      }
      deadline.signal.throwIfAborted();
      if (!part) break;
      if (!reply.take(part)) deadline.noteKeepAlive();
      else if (reply.isThinking) deadline.noteThinking();
      else deadline.noteProgress(false);
    }
    return reply.end();
  } finally {
    stopListening();
    pace.release();
    if (reply.finished) void drain(reader, hangUp);
    else {
      reader.cancel().catch(() => {});
      hangUp.abort();
    }
  }
}

/** Reading to the end, rather than hanging up, lets the next request reuse the connection. */
async function drain(reader: ReadableStreamDefaultReader<StreamPart>, hangUp: AbortController): Promise<void> {
  const timer = setTimeout(() => hangUp.abort(), drainMs);
  await reader.read().catch(() => {});
  clearTimeout(timer);
}
