import { codeSpan } from '../../shared/markdown.js';
import { bySeverity } from '../../shared/severity.js';
import { counted, figure, sentences } from '../../shared/wording.js';
import { excerpt } from '../log.js';
import type { Entry } from '../read/entry.js';
import { type Lead, leadFrom, totalOf } from './candidate.js';
import { faultSignOf, isOfOneConnection, securityWarningIn } from './fault-signs.js';
import type { LoginSign } from './login-signs.js';
import { Occurrences } from './occurrences.js';
import type { Quotes } from './quotes.js';
import { shapeOf } from './shape.js';
import { Templates } from './templates.js';

const BURST = 10;
const FLOOD = { count: 100, share: 0.1 };
const REPEATED_WARNING = 10;
const LISTED = { fatal: 10, error: 8, security: 3 };
const NAMED_IN_REST = 6;

/** Crashes, errors and warnings, by template. Each record counts toward one lead. */
export class Faults {
  readonly #groups = {
    fatal: new Templates(),
    error: new Templates(),
    warning: new Templates(),
    security: new Templates(),
    /** Refused logins that were logged as errors. */
    login: new Templates(),
  };
  readonly #allErrors = new Occurrences();
  #entries = 0;

  /** Whether it was a fault. */
  see(entry: Entry, shape: string, login: LoginSign | undefined): boolean {
    this.#entries++;
    const sign = faultSignOf(entry, login);
    // A 4xx is the client's mistake.
    if (!sign || (sign === 'warning' && entry.status && entry.gist)) return false;
    const group = sign === 'error' && (login === 'failure' || login === 'echo') ? 'login' : sign;
    const exception = /^[\w.$]+(?:Exception|Error)\b/.exec(entry.cause ?? '')?.[0];
    const key =
      sign === 'security' ? securityWarningIn(entry.message) : exception ? `${shapeOf(exception)} ${shape}` : shape;
    this.#groups[group].add(entry, key);
    if (group === 'error') this.#allErrors.add(entry);
    return true;
  }

  /** `guessers` are the sources that have a lead for their failed logins. */
  leads(quotes: Quotes, guessers: ReadonlySet<string | undefined>): Lead[] {
    const { fatal, error, warning, security, login } = this.#groups;
    const plain = (type: Lead['type'], severity: Lead['severity'], noun: string) => (fault: Occurrences) =>
      leadFrom(fault, quotes, { type, severity, detail: describe(fault, noun, quotes) });
    const errorLead = (fault: Occurrences): Lead => this.#errorLead(fault, quotes);
    const frequent = warning.ranked().filter(({ count }) => count >= REPEATED_WARNING);
    const refusals = login.ranked().filter(({ sample }) => !guessers.has(sample.source));
    return [
      ...listed(fatal, LISTED.fatal, 'fatal record', plain('fatal', 'high', 'fatal record'), quotes),
      ...this.#withMixedBurst(listed(error, LISTED.error, 'error', errorLead, quotes)),
      ...listed(security, LISTED.security, 'warning', plain('security_warning', 'medium', 'warning'), quotes),
      ...refusals.slice(0, 2).map(plain('error', 'low', 'error')),
      ...frequent.slice(0, 2).map(plain('repeated_warning', 'low', 'warning')),
    ];
  }

  /** Errors may come in a burst though none of their kinds does. The largest lead then says so. */
  #withMixedBurst(leads: readonly Lead[]): readonly Lead[] {
    const all = this.#allErrors;
    if (all.peak < BURST || leads.some(({ type }) => type === 'error_burst')) return leads;
    const [largest] = leads.toSorted((a, b) => b.count - a.count);
    const burst = `Errors of several kinds came in a burst, ${all.density}.`;
    return leads.map((lead) =>
      lead === largest ? { ...lead, type: 'error_burst', severity: 'medium', detail: `${lead.detail} ${burst}` } : lead,
    );
  }

  #errorLead(fault: Occurrences, quotes: Quotes): Lead {
    const share = fault.count / this.#entries;
    const isFlood = fault.count >= FLOOD.count && share >= FLOOD.share;
    const isBurst = isFlood || fault.peak >= BURST;
    const { gist, isUncaught } = fault.sample;
    const isSerious = (isBurst || isUncaught) && !isOfOneConnection(gist);
    const detail = sentences(
      describe(fault, isUncaught ? 'uncaught exception' : 'error', quotes),
      isFlood && `That is ${Math.round(share * 100)}% of the log.`,
      fault.peak >= BURST && fault.peak < fault.count && `There were ${fault.density}.`,
    );
    const severity = isSerious ? (isFlood ? 'high' : 'medium') : 'low';
    return leadFrom(fault, quotes, { type: isBurst ? 'error_burst' : 'error', severity, detail });
  }
}

/** Up to `limit` kinds, half of them the worst and half the rarest, and then the rest as one. */
function listed(
  group: Templates,
  limit: number,
  noun: string,
  leadOf: (fault: Occurrences) => Lead,
  quotes: Quotes,
): Lead[] {
  const ranked = group.ranked();
  if (ranked.length <= limit + 1 && group.exact) return ranked.map(leadOf).sort(bySeverity);
  const weight = ({ peak, sample }: Occurrences): number => Number(peak >= BURST || sample.isUncaught);
  const others = ranked.sort((a, b) => weight(b) - weight(a));
  const leads = [...others.splice(0, Math.ceil(limit / 2)), ...others.splice(-Math.floor(limit / 2))].map(leadOf);
  const [example, ...more] = others;
  if (!example) return leads;
  const count = group.count - totalOf(leads);
  const kinds = `${group.exact ? '' : 'over '}${counted(others.length, 'other kind')}`;
  const named = more
    .slice(-NAMED_IN_REST)
    .map(({ sample, count }) => `${codeSpan(excerpt(quotes.patternOf(sample), 0, 80))} (${figure(count)})`);
  const detail = `${counted(count, `more ${noun}`)} of ${kinds}${named.length > 0 ? `, such as ${named.join(', ')}` : ''}.`;
  return [...leads.sort(bySeverity), { ...leadOf(example), count, detail }];
}

function describe({ count, when, sample }: Occurrences, noun: string, quotes: Quotes): string {
  const said = excerpt(quotes.masked(sample.gist), 0, 200);
  // Escapes, or the record's other fields, may keep the message out of the evidence.
  const isPlain = quotes.evidenceOf(sample).evidence.includes(said.replace(/^[\w./@()-]+: /, ''));
  const what = count > 1 ? ` like ${codeSpan(quotes.patternOf(sample))}` : isPlain ? '' : `, ${codeSpan(said)},`;
  const cause = excerpt(quotes.masked(sample.cause), 0, 200);
  return sentences(
    `${counted(count, noun)}${what}${when}.`.replace(/,\.$/, '.'),
    cause && `It goes on: ${codeSpan(cause)}.`,
  );
}
