import { type Observable, Subject } from 'rxjs';
import type { RunEvent } from '../../define/events.js';

const streams = new WeakMap<Observable<RunEvent>, EventStream>();

/**
 * Returns the `seq` of the first event in this stream as `epoch`, and that of the latest as `seq`, which is -1 until
 * the run has started.
 */
export function readStreamProgress(events$: Observable<RunEvent>): { readonly epoch: number; readonly seq: number } {
  const { epoch = 0, seq = -1 } = streams.get(events$) ?? {};
  return { epoch, seq };
}

/** A run's `events$`. Its subject is made when somebody asks for it, since most runs are only awaited. */
export class EventStream {
  epoch: number | undefined;
  seq = -1;
  #subject: Subject<RunEvent> | undefined;
  #isComplete = false;

  get events$(): Observable<RunEvent> {
    this.#subject ??= new Subject();
    if (this.#isComplete) this.#subject.complete();
    const events$ = this.#subject.asObservable();
    streams.set(events$, this);
    return events$;
  }

  get isObserved(): boolean {
    return this.#subject?.observed ?? false;
  }

  next(event: RunEvent): void {
    this.epoch ??= event.seq;
    this.seq = event.seq;
    this.#subject?.next(event);
  }

  complete(): void {
    this.#isComplete = true;
    this.#subject?.complete();
  }
}
