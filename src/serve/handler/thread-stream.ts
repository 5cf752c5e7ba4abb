// Streams a thread's changes as server-sent events.
import { Subscription } from 'rxjs';
import { onAbort } from '../../define/abort.js';
import { StoreError } from '../../store/store.js';
import { formatFrame, streamFrames } from '../event-stream.js';
import { BUFFER_CHARS } from '../feed.js';
import { ThreadReporter, type ThreadSubscription } from './thread-follower.js';
import type { Serving } from './user-runs.js';

/** After this time the page is told to reconnect, so that a user who has been signed out can't go on reading. */
const RENEW_MS = 300_000;

export async function streamThread(
  { settings, reopening, keepAlive }: Serving,
  asked: Pick<ThreadSubscription, 'thread' | 'limit' | 'lastId' | 'withEvents'>,
  signal: AbortSignal,
): Promise<Response> {
  let unsent = '';
  let maxUnsent = Number.POSITIVE_INFINITY;
  let isOver = false;
  let failure: { readonly thrown: unknown } | undefined;
  let wake: (() => void) | undefined;
  let leaveRuns = (_ids: string[]): void => {};
  // Following a run takes it over if its process has died, and that run must go on after the page has left.
  keepAlive(new Promise((resolve) => (leaveRuns = resolve)));

  const send: ThreadSubscription['send'] = (update, id) => {
    if (isOver) return;
    unsent += (id === undefined ? '' : `id: ${id}\n`) + formatFrame(update);
    // A page that is this far behind is disconnected. When it reconnects, it gets only the current state.
    if (unsent.length > maxUnsent) {
      unsent = '';
      end();
    }
    wake?.();
  };
  const onFailure = (thrown: unknown): void => {
    failure = { thrown };
    end();
  };
  const follower = new ThreadReporter(settings, reopening, { ...asked, send, onFailure });
  const renewal = setTimeout(() => {
    send({ type: 'renew' });
    end();
  }, RENEW_MS);
  Object(renewal).unref?.();
  const watching = new Subscription(() => clearTimeout(renewal));

  function end(): void {
    isOver = true;
    watching.unsubscribe();
    follower.stop();
    leaveRuns(follower.atWork);
    wake?.();
  }

  await follower.ready;
  if (failure) throw failure.thrown;
  // The stream ends at a drain. It would keep this server from closing, and the page needs one that can go on with its
  // runs.
  watching.add(settings.runs.drained$?.subscribe(end));
  if (isOver) throw new StoreError('This runtime has drained.', { code: 'draining' });
  maxUnsent = unsent.length + BUFFER_CHARS;
  onAbort(signal, end);
  return streamFrames(
    {
      get isDone() {
        return isOver && unsent === '';
      },
      read() {
        const frames = unsent;
        unsent = '';
        return frames;
      },
      onceChanged(callback) {
        wake = callback;
        return () => (wake = undefined);
      },
    },
    () => {
      end();
      if (failure) settings.onError(failure.thrown);
    },
  );
}
