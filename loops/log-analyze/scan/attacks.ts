import type { Severity } from '../../shared/severity.js';
import { counted, figure, sentences } from '../../shared/wording.js';
import { EXCERPT_LENGTH, excerpt } from '../log.js';
import type { Entry } from '../read/entry.js';
import { type Lead, leadFrom, totalOf } from './candidate.js';
import { Occurrences } from './occurrences.js';
import { type Quotes, sampleOf } from './quotes.js';
import { decoded, SIGNATURES, type Signature } from './signatures.js';
import { Tally } from './tally.js';

const LISTED_SOURCES = 3;

class Attempts extends Occurrences {
  served = 0;
  refused = 0;
}

/** One kind of attack, by source. */
class Attack {
  readonly #signature: Signature;
  readonly #bySource = new Tally<Attempts>();
  #count = 0;
  #unrefused = 0;
  #latest: Entry | undefined;

  constructor(signature: Signature) {
    this.#signature = signature;
  }

  see(entry: Entry, line: string, request: string | undefined): void {
    const { anywhere, inRequest } = this.#signature;
    if (!(anywhere?.test(line) || (request && inRequest.test(request)))) return;
    // The pieces of one long line overlap, and its start is passed on after its rest.
    const latest = this.#latest;
    if (latest?.line === entry.line && latest.file === entry.file && (latest.isRest || entry.isRest)) return;
    this.#latest = entry;
    const attempts = this.#bySource.findOrAdd(entry.source ?? '', () => new Attempts());
    const outcome = Math.floor((entry.status ?? 0) / 100);
    attempts.add(entry);
    if (outcome === 2) attempts.served++;
    if (outcome === 4) attempts.refused++;
    else this.#unrefused++;
    this.#count++;
    // The best example is one that got through.
    if (attempts.count === 1 || (outcome === 2 && attempts.served === 1))
      attempts.sample = sampleOf(entry, this.#payloadIn(entry.text));
  }

  leads(quotes: Quotes): Lead[] {
    const { type, name } = this.#signature;
    const ranked = this.#bySource.ranked().sort(([, a], [, b]) => Math.sign(b.served) - Math.sign(a.served));
    const listed = ranked.slice(0, LISTED_SOURCES);
    const leads = listed.map(([source, attempts]) => {
      const { count, served, refused, when } = attempts;
      const detail = sentences(
        `${counted(count, 'record')}${source && ` from ${source}`} with the signature of ${name}${when}.`,
        served > 0 &&
          `The server answered ${served === count ? oneOrAll(count) : figure(served)} with a success status.`,
        refused === count && `The server refused ${oneOrAll(count)} with a 4xx status.`,
      );
      return leadFrom(attempts, quotes, { type, severity: this.#severity(refused < count), source, detail });
    });
    const others = ranked.slice(LISTED_SOURCES);
    if (!others[0]) return leads;
    const count = this.#count - totalOf(leads);
    const unrefused = listed.reduce((rest, [, each]) => rest - (each.count - each.refused), this.#unrefused);
    const sources = others.slice(0, 8).map(([source]) => source || 'unknown');
    const detail = `${counted(count, 'more record')} with the signature of ${name}, from other sources (${sources.join(', ')}${others.length > 8 ? ' and more' : ''}).`;
    return [...leads, leadFrom(others[0][1], quotes, { type, severity: this.#severity(unrefused > 0), count, detail })];
  }

  #severity(mayHaveWorked: boolean): Severity {
    if (this.#signature.type === 'probe') return mayHaveWorked ? 'medium' : 'low';
    return mayHaveWorked ? 'high' : 'medium';
  }

  /** Decoding moves things, so the payload of a long line is found again in its raw parts. */
  #payloadIn(text: string): number | undefined {
    const { anywhere, inRequest } = this.#signature;
    for (let at = 0; at < text.length; at += EXCERPT_LENGTH / 3) {
      const part = excerpt(text, at);
      const plain = decoded(part);
      const found = anywhere?.exec(plain) ?? inRequest.exec(plain.split(' HTTP/', 1)[0] ?? '');
      // Not a part that ends just as the payload begins.
      if (found && (found.index < (plain.length * 2) / 3 || text.endsWith(part))) {
        return text.indexOf(part, Math.max(0, at - EXCERPT_LENGTH)) + EXCERPT_LENGTH / 3;
      }
    }
    return undefined;
  }
}

export class Attacks {
  readonly #attacks = SIGNATURES.map((signature) => new Attack(signature));

  see(entry: Entry): void {
    const line = decoded(entry.text);
    const request = entry.request && decoded(entry.request);
    for (const attack of this.#attacks) attack.see(entry, line, request);
  }

  leads(quotes: Quotes): Lead[] {
    return this.#attacks.flatMap((attack) => attack.leads(quotes));
  }
}

function oneOrAll(count: number): string {
  return count === 1 ? 'it' : 'all of them';
}
