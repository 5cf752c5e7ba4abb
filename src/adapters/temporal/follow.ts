import type { RunEvent } from '../../define/events.js';
import { type Inquiry, isNotFound } from './inquiry.js';
import { type Progress, QUERY } from './protocol.js';

/** A run's events from `seq` on, through every execution that it has had. Those that Temporal has deleted are skipped. */
export async function* pollEvents(inquiry: Inquiry, seq: number): AsyncGenerator<RunEvent> {
  /** Earlier executions still to read, the oldest last, each with the `seq` at which the next one starts. */
  const earlier: { execution: string; until: number }[] = [];
  for (let next = seq; ; ) {
    const source = earlier.at(-1);
    if (source && next >= source.until) {
      earlier.pop();
      continue;
    }
    let progress: Progress;
    try {
      progress = await inquiry.ask<Progress>(QUERY.progress, [next], source?.execution);
    } catch (thrown) {
      if (!source || !isNotFound(thrown)) throw thrown;
      next = source.until;
      continue;
    }
    const { first, previous, events, status } = progress;
    for (const payload of events) yield await inquiry.unpack(payload);
    next += events.length;
    if (events.length > 0) inquiry.quicken();
    if (next < first && previous) earlier.push({ execution: previous, until: first });
    else if (source || next < progress.next) continue;
    else if (status === 'ended') return;
    else await inquiry.pause();
  }
}
