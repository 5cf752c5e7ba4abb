import { codeSpan } from '../../shared/markdown.js';
import { counted, sentences } from '../../shared/wording.js';
import { excerpt } from '../log.js';
import { bySeverity, type Detector, type Lead, leadFrom, totalOf } from './candidate.js';
import type { Entry } from './entry.js';
import { loginSignOf } from './login-signs.js';
import { Occurrences } from './occurrences.js';
import { detached, Tally } from './tally.js';

const CRASH =
  /Out of memory: Kill|OutOfMemoryError|heap out of memory|\bsegfault at |Segmentation fault|Kernel panic|core dumped|No space left on device|^Exception in thread "main"/;
/** Servers call these fatal, but only one connection ends. */
const CONNECTION_ENDED =
  /\[preauth\]|SSL_(?:do_handshake|read)\(\)|FATAL: {1,2}(?:terminating connection|the database system is|connection to client|(?:role|database) "|no pg_hba)/;
const UNLABELLED_ERROR =
  /\bFailed (?:to start|with result)|\bI\/O error\b|Connection refused|\b(?:Unhandled|Uncaught) ?[A-Za-z]|^Exception in thread/;
const SECURITY_WARNING = /POSSIBLE BREAK-IN ATTEMPT|NOT in sudoers|SYN flooding|HOST IDENTIFICATION HAS CHANGED/;

const CAUSED_BY = 'Caused by: ';

const BURST = 10;
const FLOOD = { count: 100, share: 0.1 };
const REPEATED_WARNING = 10;

class Fault extends Occurrences {
  cause = '';
}

class FaultGroup {
  readonly all = new Occurrences();
  readonly byShape = new Tally<Fault>();

  add(entry: Entry, shape: string): Fault {
    const fault = this.byShape.findOrAdd(shape, () => new Fault());
    fault.add(entry);
    this.all.add(entry);
    return fault;
  }

  /** The `limit` worst, then the rest as one. */
  leads(limit: number, noun: string, leadOf: (fault: Fault, shape: string) => Lead): Lead[] {
    const ranked = this.byShape.ranked().map(([shape, fault]) => leadOf(fault, shape));
    const listed = ranked.sort(bySeverity).slice(0, ranked.length > limit + 1 ? limit : undefined);
    const others = ranked.slice(listed.length);
    if (!others[0]) return listed;
    const count = this.all.count - totalOf(listed);
    const kinds = `${this.byShape.exact ? '' : 'over '}${counted(others.length, 'other kind')}`;
    const lines = others.slice(0, 8).map(({ line }) => line);
    const detail = `${counted(count, `more ${noun}`)} of ${kinds}. See lines ${lines.join(', ')}.`;
    return [...listed, { ...others[0], count, lines, detail }];
  }
}

/** Crashes, errors and warnings, by message. A stack trace counts once, with the line that announced it. */
export class Faults implements Detector {
  readonly #fatal = new FaultGroup();
  readonly #errors = new FaultGroup();
  readonly #warnings = new FaultGroup();
  readonly #security = new FaultGroup();
  #entries = 0;
  /** The fault that a stack trace here would belong to. */
  #open: Fault | undefined;
  #hasTrace = false;

  see(entry: Entry, shape: string): void {
    if (entry.kind === 'frame') return;
    const isCause = entry.text.startsWith(CAUSED_BY);
    if (entry.kind === 'exception' && this.#open && (isCause || !this.#hasTrace) && !CRASH.test(entry.text)) {
      if (this.#open.count === 1) this.#open.cause = detached(excerpt(entry.text.replace(CAUSED_BY, ''), 0, 160));
    } else {
      this.#entries++;
      this.#open = this.#record(entry, shape);
    }
    this.#hasTrace = entry.kind === 'exception';
  }

  leads(): Lead[] {
    const errors = this.#errors.leads(6, 'error', (fault, shape) => this.#errorLead(fault, shape));
    const { all } = this.#errors;
    const isMixedBurst = all.peak >= BURST && !errors.some(({ type }) => type === 'error_burst');
    const mixed = `${counted(all.count, 'error')} of several kinds${all.when}, ${all.density}.`;
    return [
      ...this.#fatal.leads(4, 'fatal line', (fault, shape) =>
        leadFrom(fault, { type: 'fatal', severity: 'high', detail: describe(fault, 'fatal line', shape) }),
      ),
      ...(isMixedBurst ? [leadFrom(all, { type: 'error_burst', severity: 'medium', detail: mixed })] : []),
      ...errors,
      ...this.#security.leads(3, 'warning', (fault, phrase) =>
        leadFrom(fault, { type: 'security_warning', severity: 'medium', detail: describe(fault, 'warning', phrase) }),
      ),
      ...this.#warnings.byShape
        .ranked()
        .slice(0, 2)
        .filter(([, fault]) => fault.count >= REPEATED_WARNING)
        .map(([shape, fault]) =>
          leadFrom(fault, { type: 'repeated_warning', severity: 'low', detail: describe(fault, 'warning', shape) }),
        ),
    ];
  }

  #record(entry: Entry, shape: string): Fault | undefined {
    const { kind, level, message } = entry;
    if (kind === 'access') return level === 'error' ? this.#errors.add(entry, shape) : undefined;
    if (level === 'info' || level === 'debug') return undefined;
    const [warning] = SECURITY_WARNING.exec(message) ?? [];
    if (warning) return this.#security.add(entry, warning);
    if (!level && kind === 'message' && !CRASH.test(message) && !UNLABELLED_ERROR.test(message)) return undefined;
    const isFailedLogin = loginSignOf(entry) === 'failure';
    if (isFailedLogin && level === 'warning') return undefined;
    const isFatal = level === 'fatal' && !isFailedLogin && !CONNECTION_ENDED.test(message);
    if (isFatal || CRASH.test(message)) return this.#fatal.add(entry, shape);
    return (level === 'warning' ? this.#warnings : this.#errors).add(entry, shape);
  }

  #errorLead(fault: Fault, shape: string): Lead {
    const share = fault.count / this.#entries;
    const isFlood = fault.count >= FLOOD.count && share >= FLOOD.share;
    const isBurst = isFlood || fault.peak >= BURST;
    const severity = isBurst && !CONNECTION_ENDED.test(fault.evidence) ? (isFlood ? 'high' : 'medium') : 'low';
    const detail = sentences(
      describe(fault, 'error', shape),
      isFlood && `That is ${Math.round(share * 100)}% of the log.`,
      fault.peak >= BURST && fault.peak < fault.count && `There were ${fault.density}.`,
    );
    return leadFrom(fault, { type: isBurst ? 'error_burst' : 'error', severity, detail });
  }
}

function describe(fault: Fault, noun: string, shape: string): string {
  const what = `${counted(fault.count, noun)}${fault.count > 1 ? ` like ${codeSpan(shape)}` : ''}${fault.when}.`;
  return sentences(what, fault.cause && `The stack trace ends in ${codeSpan(fault.cause)}.`);
}
