import { bySeverity } from '../../shared/severity.js';
import { counted, figure, sentences } from '../../shared/wording.js';
import type { Entry } from '../read/entry.js';
import { type Lead, leadFrom, totalOf } from './candidate.js';
import { type LoginSign, repeatsIn } from './login-signs.js';
import { Occurrences } from './occurrences.js';
import { type Quotes, sampleOf } from './quotes.js';
import { Tally } from './tally.js';

const WINDOW_SECONDS = 600;
const SUSPECT_RUN = 5;
const CERTAIN_RUN = 10;
/** This many failures with no success between them are suspect however slowly they come. */
const SLOW_RUN = 20;
const SPREAD_FAILURES = 50;
const LISTED = 4;

class Failures extends Occurrences {
  sinceSuccess = 0;
  loggedIn = false;
  /** The earliest time since the last success. */
  since = Infinity;

  constructor() {
    super(WINDOW_SECONDS);
  }

  get isSuspect(): boolean {
    return this.peak >= SUSPECT_RUN || this.sinceSuccess >= SLOW_RUN;
  }

  reset(): void {
    this.sinceSuccess = 0;
    this.since = Infinity;
    this.endWindow();
  }
}

/** A login, and the failures in a row before it. */
class Login extends Occurrences {
  after = 0;
}

type Kind = 'failure' | 'echo' | 'challenge';
type Source = { readonly source: string; readonly kind: Kind; readonly failures: Failures };

/** Password guessing by source, and the logins that follow it. */
export class Logins {
  readonly totals = { failed: 0, accepted: 0 };
  /** In order of trust. */
  readonly #bySource = {
    failure: new Tally<Failures>(),
    echo: new Tally<Failures>(),
    challenge: new Tally<Failures>(),
  };
  readonly #breaches = new Tally<Login>();
  /** The last one read from each source: where the newest record comes first, its failures are still to come. */
  readonly #logins = new Tally<{ count: number; seconds: number; login: Login }>();
  readonly #attempts: Record<Kind, number> = { failure: 0, echo: 0, challenge: 0 };

  see(entry: Entry, sign: LoginSign | undefined): void {
    const source = entry.source ?? '';
    if (sign === 'served') {
      this.#bySource.challenge.find(source)?.reset();
    } else if (sign === 'success') {
      this.#accept(entry, source);
    } else if (sign) {
      const times = repeatsIn(entry.message);
      const failures = this.#bySource[sign].findOrAdd(source, () => new Failures());
      failures.add(entry, times);
      failures.sinceSuccess += times;
      this.#attempts[sign] += times;
      failures.since = Math.min(failures.since, entry.time?.seconds ?? -Infinity);
      if (sign === 'failure') this.#fail(entry, source, failures, times);
    }
  }

  leads(quotes: Quotes): Lead[] {
    const sources = this.#sources();
    const suspects = sources.filter(({ failures }) => failures.isSuspect);
    const listed = suspects
      .map((suspect) => guessing(suspect, quotes))
      .sort(bySeverity)
      .slice(0, LISTED);
    const others = sources.filter(({ source }) => !listed.some((lead) => (lead.source ?? '') === source));
    return [...this.#breachLeads(quotes), ...listed, ...this.#remainder(others, sources, quotes)];
  }

  #fail({ time }: Entry, source: string, failures: Failures, times: number): void {
    this.totals.failed++;
    const later = this.#logins.find(source);
    if (!later || !time || time.seconds >= later.seconds) return;
    failures.loggedIn = true;
    later.login.after += times;
    if (later.login.after >= SUSPECT_RUN) this.#breaches.findOrAdd(source, () => later.login);
  }

  #accept(entry: Entry, source: string): void {
    this.totals.accepted++;
    const seconds = entry.time?.seconds ?? Infinity;
    const runs = Object.values(this.#bySource).flatMap((tally) => tally.find(source) ?? []);
    const { sinceSuccess: after = 0, since = Infinity } = this.#bySource.failure.find(source) ?? {};
    if (source && after >= SUSPECT_RUN && since <= seconds) {
      const breach = this.#breaches.findOrAdd(source, () => new Login());
      breach.add(entry);
      if (after > breach.after) breach.sample = sampleOf(entry);
      breach.after = Math.max(breach.after, after);
    }
    if (source && entry.time) {
      const login = new Login();
      login.add(entry);
      Object.assign(
        this.#logins.findOrAdd(source, () => ({ count: 1, seconds, login })),
        { seconds, login },
      );
    }
    for (const failures of runs) {
      failures.loggedIn ||= failures.since <= seconds;
      failures.reset();
    }
  }

  /** Each source once, under the most trusted kind of line that shows its guessing. */
  #sources(): Source[] {
    const sources = new Map<string, Source>();
    for (const kind of ['failure', 'echo', 'challenge'] as const) {
      for (const [source, failures] of this.#bySource[kind].ranked()) {
        if (kind !== 'failure' && !failures.isSuspect) continue;
        // PAM names a host where sshd gives its address, so an echo without one is no source of its own.
        if (kind === 'echo' && !source && this.totals.failed > 0) continue;
        if (!sources.get(source)?.failures.isSuspect) sources.set(source, { source, kind, failures });
      }
    }
    return [...sources.values()].sort((a, b) => b.failures.count - a.failures.count);
  }

  #breachLeads(quotes: Quotes): Lead[] {
    const breaches = this.#breaches.ranked().sort(([, a], [, b]) => b.after - a.after);
    return breaches.slice(0, LISTED).map(([source, breach], index) =>
      leadFrom(breach, quotes, {
        type: 'login_after_failures',
        severity: breach.after >= CERTAIN_RUN ? 'high' : 'medium',
        source,
        detail: sentences(
          `${source} logged in${breach.when}, after failing ${figure(breach.after)} times in a row.`,
          index === LISTED - 1 &&
            breaches.length > LISTED &&
            `At least ${counted(breaches.length - LISTED, 'more source')} logged in after a run of failures.`,
        ),
      }),
    );
  }

  /** The other suspects, and guessing spread over so many sources that none stands out. */
  #remainder(others: readonly Source[], all: readonly Source[], quotes: Quotes): Lead[] {
    const failuresOf = (sources: readonly Source[]): Failures[] => sources.map(({ failures }) => failures);
    const known = totalOf(this.#bySource.failure.ranked().map(([, failures]) => failures));
    const count = totalOf(failuresOf(others)) + this.#attempts.failure - known;
    const suspect = others.find(({ failures }) => failures.isSuspect);
    const example = suspect ?? (count >= SPREAD_FAILURES && count > this.totals.accepted ? others[0] : undefined);
    if (!example) return [];
    const sources = `${this.#bySource.failure.exact ? '' : 'over '}${counted(others.length, others.length < all.length ? 'other source' : 'source')}`;
    const top = others.slice(0, 8).map(({ source, failures }) => `${source || 'unknown'} (${figure(failures.count)})`);
    const detail = `${counted(count, 'failed login')} from ${sources}, led by ${top.join(', ')}.`;
    return [leadFrom(example.failures, quotes, { type: 'brute_force', severity: 'medium', count, detail })];
  }
}

function guessing({ source, kind, failures }: Source, quotes: Quotes): Lead {
  const what = counted(failures.count, kind === 'challenge' ? 'unauthorized request' : 'failed login');
  return leadFrom(failures, quotes, {
    type: 'brute_force',
    severity: source && kind !== 'challenge' && failures.peak >= CERTAIN_RUN ? 'high' : 'medium',
    source,
    detail: sentences(
      `${what}${source && ` from ${source}`}${failures.when}${failures.peak < failures.count ? `, ${failures.density}` : ''}.`,
      source &&
        kind !== 'challenge' &&
        (failures.loggedIn ? 'It also logged in after failing.' : 'The log shows no later login from it.'),
    ),
  });
}
