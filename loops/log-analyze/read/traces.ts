import type { Entry } from './entry.js';

const FRAME =
  /^\s+(?:at \S|File "|from \S+:\d+|\.\.\. \d+ (?:more|common)|\S+\.go:\d+)|^#\d+ +\S|^at \S+ ?\(|^[\w.]+ ?: \s+at [\w.$]+\(/;
/** Lines that a runtime prints around its frames. */
const AROUND_FRAMES =
  /^(?:Stack trace:|stack backtrace:|note: run with|goroutine \d+ |created by |\[signal |exit status \d|[\w./*()[\]-]{1,200}\(.{0,300}\)$|\}$|\s*--- End of|Node\.js v\d|Aborted\b|\S+:\d+:in [`'])/;
const PYTHON = /^Traceback \(most recent call last\)/;
const CHAINED = /^(?:During handling of the above exception|The above exception was the direct cause)/;
const EXCEPTION =
  /^(?:Uncaught |Unhandled exception\. )?[\w.$\\:]{0,160}(?:Exception|Error)(?: \[\w+\]| \(\w+\))?(?::|$)|^\S+:\d+:in [`'].*\([A-Z][\w:]+\)$|^\*\* \([\w.]+\) /;
const TAGGED_TRACE = /^([\w.]{1,60} *: )((?:Process: |Caused by: |(?:\w+\.)+\w*(?:Exception|Error)\b).*)/;
const CAUSED_BY = /^\s*(?:Caused by: |---> )/;
/** These print the exception on their own line, or for Rust and C++ on the next. */
const CRASH =
  /^(?:panic: |fatal error: |thread '.*panicked at |terminate called |Exception in thread |Unhandled exception\.)/;

/** Folds a stack trace, and any other lines that continue a record, into that record. */
export class Traces {
  readonly #emit: (entry: Entry) => void;
  #held: Entry | undefined;
  /** `python` and `native` await the exception's line; `chained` awaits another trace. */
  #state: 'none' | 'python' | 'native' | 'chained' | 'trace' = 'none';

  constructor(emit: (entry: Entry) => void) {
    this.#emit = emit;
  }

  take(entry: Entry): void {
    if (this.#held && !entry.status && this.#folds(entry, this.#held)) return;
    this.end();
    this.#held = entry;
    const { message } = entry;
    if (PYTHON.test(message)) this.#state = entry.cause ? 'trace' : 'python';
    else if (CRASH.test(message))
      this.#state = /panicked at \S+:$|^terminate called after/.test(message) ? 'native' : 'trace';
    else this.#state = !entry.level && EXCEPTION.test(message) ? 'trace' : 'none';
    if (this.#state !== 'none' && !entry.level) markUncaught(entry);
  }

  end(): void {
    if (this.#held) this.#emit(this.#held);
    this.#held = undefined;
  }

  #folds(entry: Entry, held: Entry): boolean {
    const { message } = entry;
    const state = this.#state;
    const isIndented = /^\s/.test(message);
    if (state === 'python' && isIndented) return true;
    if ((state === 'python' || state === 'native') && (!entry.level || !entry.hasOwnTime)) {
      this.#state = 'trace';
      if (state === 'native' || !held.isUncaught) held.cause = message.trim();
      else Object.assign(held, { line: entry.line, text: entry.text, message, gist: undefined });
      return true;
    }
    if (FRAME.test(message) && !(state === 'none' && message.startsWith('#') && !held.level)) {
      if (!held.level && !held.status) markUncaught(held);
      this.#state = 'trace';
      return true;
    }
    // PHP writes a fault to its log and to its output, which are often one file.
    if (held.message.startsWith('PHP ') && squeezed(held.message).endsWith(squeezed(message))) {
      if (!message.startsWith('PHP ')) return true;
    }
    if (state !== 'none' && /^PHP +(?:Stack trace:|\d+\. )/.test(message)) return true;
    // Android gives each line of a trace the tag and the level of the first.
    const [, tag, tagged = ''] = (entry.level === held.level && TAGGED_TRACE.exec(message)) || [];
    if (tag && held.message.startsWith(tag) && entry.time?.text === held.time?.text) {
      if (!tagged.startsWith('Process: ')) held.cause = tagged.replace(CAUSED_BY, '');
      return true;
    }
    if (entry.level && (entry.hasOwnTime || !isIndented)) return false;

    const isFault = held.level === 'error' || held.level === 'fatal';
    const isSoon = Math.abs((entry.time?.seconds ?? 0) - (held.time?.seconds ?? 0)) <= 2;
    const isAnnounced = state === 'none' && isSoon && (isFault || (held.level === 'warning' && !entry.hasOwnTime));
    if (PYTHON.test(message)) {
      if (isAnnounced || state === 'chained') this.#state = 'python';
      return this.#state === 'python';
    }
    if (state === 'trace' && CHAINED.test(message)) {
      this.#state = 'chained';
      return true;
    }
    if (
      (isAnnounced && EXCEPTION.test(message.trim())) ||
      ((isFault || state === 'trace') && CAUSED_BY.test(message))
    ) {
      held.cause = message.replace(CAUSED_BY, '').trim();
      this.#state = 'trace';
      return true;
    }
    if ((state === 'trace' || isFault) && AROUND_FRAMES.test(message)) {
      // Node signs off so only when it exits.
      if (message.startsWith('Node.js v')) held.level = 'fatal';
      return true;
    }
    if (!isIndented || (state === 'none' && (entry.hasOwnTime || !held.level))) return false;
    // .NET puts only a category beside the level, and the message below it.
    if (state === 'none' && /^\S+$/.test(held.message)) held.message += ` ${message.trim()}`;
    else if (state === 'none') held.cause ??= message.trim();
    this.#emit({ ...entry, isRest: true });
    return true;
  }
}

function markUncaught(entry: Entry): void {
  entry.level = 'error';
  entry.isUncaught = true;
}

function squeezed(text: string): string {
  return text.replaceAll(' ', '');
}
