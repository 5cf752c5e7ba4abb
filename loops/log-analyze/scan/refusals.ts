// Counts refused logins by source, each attempt once.
import { detached } from '../log.js';
import { addressIn } from '../read/client.js';
import type { Entry } from '../read/entry.js';
import { totalOf } from './candidate.js';
import { attemptsIn, type EchoForm } from './login-signs.js';
import { Occurrences } from './occurrences.js';
import { Tally } from './tally.js';

const WINDOW_SECONDS = 600;
export const SUSPECT_RUN = 5;
/** This many failures with no success between them are suspect however slowly they come. */
const SLOW_RUN = 20;

export class Failures extends Occurrences {
  sinceSuccess = 0;
  loggedIn = false;
  /** The earliest time since the last success. */
  since = Infinity;
  /** The program that logged the first. */
  readonly program: string;

  constructor(program: string) {
    super(WINDOW_SECONDS);
    this.program = detached(program);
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

/** The kinds of line that tell of a refused login. One attempt may get a line of each, so they are never added up. */
type Kind = 'failure' | 'response' | EchoForm | 'challenge';
export const DIRECT = ['failure', 'response'] as const;
const ECHOED = ['pam', 'user', 'detail'] as const;
export type Source = { readonly source: string; readonly kind: Kind; readonly failures: Failures };

export class Refusals {
  readonly #bySource: Record<Kind, Tally<Failures>> = {
    failure: new Tally(),
    response: new Tally(),
    pam: new Tally(),
    user: new Tally(),
    detail: new Tally(),
    challenge: new Tally(),
  };
  readonly #attempts: Record<Kind, number> = { failure: 0, response: 0, pam: 0, user: 0, detail: 0, challenge: 0 };
  /** The programs that log their refusals outright. */
  readonly #outright = new Tally<{ count: number }>();

  add(entry: Entry, source: string, kind: Kind): Failures {
    const times = attemptsIn(entry.message);
    const failures = this.#bySource[kind].findOrAdd(source, () => new Failures(programOf(entry)));
    failures.add(entry, times);
    failures.sinceSuccess += times;
    failures.since = Math.min(failures.since, entry.time?.seconds ?? -Infinity);
    this.#attempts[kind] += times;
    if (kind === 'failure' || kind === 'response')
      this.#outright.findOrAdd(programOf(entry), () => ({ count: 0 })).count++;
    return failures;
  }

  /** A source's failures under each of these kinds, or under all. */
  runsOf(source: string, kinds = Object.keys(this.#bySource) as readonly Kind[]): Failures[] {
    return kinds.flatMap((kind) => this.#bySource[kind].find(source) ?? []);
  }

  /** A request that worked shows that the client's 401s were no guessing. */
  endChallenges(source: string): void {
    this.#bySource.challenge.find(source)?.reset();
  }

  /** Each source once, under the kind of line that counts its attempts best. */
  sources(): Source[] {
    const sources = this.#mostOf(DIRECT);
    for (const [source, echo] of this.#mostOf(ECHOED)) {
      const direct = sources.get(source)?.failures.count ?? 0;
      const isOnlyWitness = direct === 0 && !this.#outright.find(echo.failures.program);
      // A server that takes only keys from a client logs no failed password. PAM may name a host that sshd gives by its address.
      const isFarMore = echo.failures.count >= 2 * direct + SUSPECT_RUN && addressIn(source) === source;
      if (isOnlyWitness || isFarMore) sources.set(source, echo);
    }
    for (const [source, challenge] of this.#mostOf(['challenge']))
      if (challenge.failures.isSuspect && !sources.get(source)?.failures.isSuspect) sources.set(source, challenge);
    return [...sources.values()].sort((a, b) => b.failures.count - a.failures.count);
  }

  #mostOf(kinds: readonly Kind[]): Map<string, Source> {
    const sources = new Map<string, Source>();
    for (const kind of kinds)
      for (const [source, failures] of this.#bySource[kind].ranked())
        if (failures.count > (sources.get(source)?.failures.count ?? 0))
          sources.set(source, { source, kind, failures });
    return sources;
  }

  /** The attempts of sources that were too many to keep. */
  forgotten(): number {
    const kinds = this.#outright.size > 0 ? DIRECT : ECHOED;
    const kept = (kind: Kind): number => totalOf(this.#bySource[kind].ranked().map(([, failures]) => failures));
    return Math.max(...kinds.map((kind) => this.#attempts[kind] - kept(kind)));
  }
}

/** The tag of a syslog line, without what follows its name. */
function programOf({ gist = '' }: Entry): string {
  return /^[a-z][a-z\d]*(?=\S*: )/i.exec(gist.slice(0, 100))?.[0] ?? '';
}
