import type { ServerContext } from '@modelcontextprotocol/server';
import type { Run } from 'loopchart';
import { filter, interval, map, type Subscription, startWith, switchMap } from 'rxjs';

/** Clients give up on a call that is silent for too long, and a model or a handler may be silent for minutes. */
const HEARTBEAT_MS = 2_000;

/** Progress must grow over all the rounds of a call, which one count for the whole process ensures. */
let sent = 0;

/** Tells the client of each action and status line, and repeats the latest for as long as the run is silent. */
export function reportProgress(run: Run, { _meta, notify }: ServerContext['mcpReq']): Subscription | undefined {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return undefined;
  return run.events$
    .pipe(
      map((event) => (event.type === 'status' ? event.text : event.type === 'action' ? `${event.name}…` : '')),
      filter(Boolean),
      startWith('Working…'),
      switchMap((message) =>
        interval(HEARTBEAT_MS).pipe(
          startWith(0),
          map(() => message),
        ),
      ),
    )
    .subscribe((message) => {
      notify({ method: 'notifications/progress', params: { progressToken, progress: ++sent, message } }).catch(
        () => {},
      );
    });
}
