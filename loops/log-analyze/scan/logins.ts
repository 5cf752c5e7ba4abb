import { bySeverity } from '../../shared/severity.js';
import { counted, figure, sentences } from '../../shared/wording.js';
import type { Entry } from '../read/entry.js';
import { type Lead, leadFrom, totalOf } from './candidate.js';
import type { LoginTotals } from './digest.js';
import { attemptsIn, echoFormOf, type LoginSign } from './login-signs.js';
import { Occurrences } from './occurrences.js';
import { type Quotes, sampleOf } from './quotes.js';
import { DIRECT, Refusals, type Source, SUSPECT_RUN } from './refusals.js';
import { Tally } from './tally.js';

const CERTAIN_RUN = 10;
const SPREAD_FAILURES = 50;
const LISTED = 4;
const LISTED_ACCEPTED = 5;

/** A login, and the failures in a row before it. */
class Login extends Occurrences {
  after = 0;
}

/** Password guessing by source, and the logins that follow it. */
export class Logins {
  readonly #refusals = new Refusals();
  readonly #breaches = new Tally<Login>();
  /** The last one read from each source: where the newest record comes first, its failures are still to come. */
  readonly #logins = new Tally<{ count: number; seconds: number; login: Login }>();
  readonly #accepted = new Tally<Occurrences>();
  #acceptedCount = 0;
  #latestFailure: Entry | undefined;

  see(entry: Entry, sign: LoginSign | undefined): void {
    const source = entry.source ?? '';
    if (sign === 'served') this.#refusals.endChallenges(source);
    else if (sign === 'success') this.#accept(entry, source);
    else if (sign === 'echo') this.#refusals.add(entry, source, echoFormOf(entry.message));
    else if (sign === 'challenge') this.#refusals.add(entry, source, sign);
    else if (sign && !this.#goesOnFromLatest(entry)) this.#fail(entry, source);
  }

  totals(quotes: Quotes): LoginTotals {
    const sources = this.#refusals.sources().filter(({ kind }) => kind !== 'challenge');
    const failed = new Map(sources.map(({ source, failures }) => [source, failures.count]));
    const examples = this.#accepted
      .ranked()
      .map(([source, { count, sample }]) => ({ source, count, failed: failed.get(source) ?? 0, sample }))
      .sort((a, b) => b.failed - a.failed || a.count - b.count)
      .slice(0, LISTED_ACCEPTED)
      .map(({ sample, ...counts }) => ({ ...counts, ...quotes.evidenceOf(sample) }));
    return { failed: attemptsOf(sources) + this.#refusals.forgotten(), accepted: this.#acceptedCount, examples };
  }

  leads(quotes: Quotes): Lead[] {
    const sources = this.#refusals.sources();
    const suspects = sources.filter(({ failures }) => failures.isSuspect);
    const listed = suspects
      .map((suspect) => guessing(suspect, quotes))
      .sort(bySeverity)
      .slice(0, LISTED);
    const others = sources.filter(({ source }) => !listed.some((lead) => (lead.source ?? '') === source));
    const [challenged, refused] = [true, false].map((is) =>
      others.filter(({ kind }) => (kind === 'challenge') === is),
    ) as [Source[], Source[]];
    return [
      ...this.#breachLeads(quotes),
      ...listed,
      ...this.#remainder(refused, this.#refusals.forgotten(), listed.length > 0, quotes),
      ...this.#remainder(challenged, 0, listed.length > 0, quotes),
    ];
  }

  /** Some programs add a second line about a refusal, which doesn't name the client again. */
  #goesOnFromLatest({ source, file, line, time }: Entry): boolean {
    const latest = this.#latestFailure;
    if (source || !latest?.source || latest.file !== file || latest.line !== line - 1) return false;
    return Math.abs((time?.seconds ?? 0) - (latest.time?.seconds ?? 0)) < 1;
  }

  #fail(entry: Entry, source: string): void {
    const { time, status, message } = entry;
    const failures = this.#refusals.add(entry, source, status && status < 500 ? 'response' : 'failure');
    this.#latestFailure = entry;
    const later = this.#logins.find(source);
    if (!later || !time || time.seconds >= later.seconds) return;
    failures.loggedIn = true;
    later.login.after += attemptsIn(message);
    if (later.login.after >= SUSPECT_RUN) this.#breaches.findOrAdd(source, () => later.login);
  }

  #accept(entry: Entry, source: string): void {
    const times = attemptsIn(entry.message);
    this.#acceptedCount += times;
    this.#accepted.findOrAdd(source, () => new Occurrences()).add(entry, times);
    const seconds = entry.time?.seconds ?? Infinity;
    const runs = this.#refusals.runsOf(source);
    const direct = this.#refusals.runsOf(source, DIRECT);
    const { sinceSuccess: after = 0, since = Infinity } =
      direct.sort((a, b) => b.sinceSuccess - a.sinceSuccess)[0] ?? {};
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
  #remainder(others: readonly Source[], forgotten: number, followsList: boolean, quotes: Quotes): Lead[] {
    const count = attemptsOf(others) + forgotten;
    const suspect = others.find(({ failures }) => failures.isSuspect);
    const example = suspect ?? (count >= SPREAD_FAILURES && count > this.#acceptedCount ? others[0] : undefined);
    if (!example) return [];
    const sources = `${forgotten > 0 ? 'over ' : ''}${counted(others.length, followsList ? 'other source' : 'source')}`;
    const top = others.slice(0, 8).map(({ source, failures }) => `${source || 'unknown'} (${figure(failures.count)})`);
    const detail = `${counted(count, nounOf(example))} from ${sources}, led by ${top.join(', ')}.`;
    return [leadFrom(example.failures, quotes, { type: 'brute_force', severity: 'medium', count, detail })];
  }
}

function attemptsOf(sources: readonly Source[]): number {
  return totalOf(sources.map(({ failures }) => failures));
}

function nounOf({ kind }: Pick<Source, 'kind'>): string {
  return kind === 'challenge' ? 'unauthorized request' : 'failed login';
}

function guessing({ source, kind, failures }: Source, quotes: Quotes): Lead {
  const what = counted(failures.count, nounOf({ kind }));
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
