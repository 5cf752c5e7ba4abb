import { counted, figure, sentences } from '../../shared/wording.js';
import { EXCERPT_LENGTH, excerpt } from '../log.js';
import { type Detector, type Lead, leadFrom, type Severity, totalOf } from './candidate.js';
import type { Entry } from './entry.js';
import { Occurrences } from './occurrences.js';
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
  #latestLine = 0;

  constructor(signature: Signature) {
    this.#signature = signature;
  }

  see(entry: Entry, line: string, request: string | undefined): void {
    const { anywhere, inRequest } = this.#signature;
    if (entry.line === this.#latestLine || !(anywhere?.test(line) || (request && inRequest.test(request)))) return;
    this.#latestLine = entry.line;
    const attempts = this.#bySource.findOrAdd(entry.source ?? '', () => new Attempts());
    const outcome = Math.floor((entry.status ?? 0) / 100);
    attempts.add(entry);
    if (outcome === 2) attempts.served++;
    if (outcome === 4) attempts.refused++;
    else this.#unrefused++;
    this.#count++;
    // The best example is one that got through.
    if (attempts.count === 1 || (outcome === 2 && attempts.served === 1))
      attempts.quote(entry, this.#payloadIn(entry.text));
  }

  leads(): Lead[] {
    const { type, name } = this.#signature;
    const ranked = this.#bySource.ranked().sort(([, a], [, b]) => Math.sign(b.served) - Math.sign(a.served));
    const listed = ranked.slice(0, LISTED_SOURCES);
    const leads = listed.map(([source, attempts]) => {
      const { count, served, refused, when } = attempts;
      const detail = sentences(
        `${counted(count, 'line')}${source && ` from ${source}`} with the signature of ${name}${when}.`,
        served > 0 &&
          `The server answered ${served === count ? oneOrAll(count) : figure(served)} with a success status.`,
        refused === count && `The server refused ${oneOrAll(count)} with a 4xx status.`,
      );
      return leadFrom(attempts, { type, severity: this.#severity(refused < count), source, detail });
    });
    const others = ranked.slice(LISTED_SOURCES);
    if (!others[0]) return leads;
    const count = this.#count - totalOf(leads);
    const unrefused = listed.reduce((rest, [, each]) => rest - (each.count - each.refused), this.#unrefused);
    const sources = others.slice(0, 8).map(([source]) => source || 'unknown');
    const detail = `${counted(count, 'more line')} with the signature of ${name}, from other sources (${sources.join(', ')}${others.length > 8 ? ' and more' : ''}).`;
    const lines = others.slice(0, 8).map(([, { line }]) => line);
    return [...leads, leadFrom(others[0][1], { type, severity: this.#severity(unrefused > 0), count, lines, detail })];
  }

  #severity(mayHaveWorked: boolean): Severity {
    if (this.#signature.type === 'probe') return mayHaveWorked ? 'medium' : 'low';
    return mayHaveWorked ? 'high' : 'medium';
  }

  /** Decoding moves things, so the payload of a long line is found again in its raw parts. */
  #payloadIn(text: string): string {
    const { anywhere, inRequest } = this.#signature;
    for (let at = 0; at < text.length; at += EXCERPT_LENGTH / 3) {
      const part = excerpt(text, at);
      const plain = decoded(part);
      const found = anywhere?.exec(plain) ?? inRequest.exec(plain.split(' HTTP/', 1)[0] ?? '');
      // Not a part that ends just as the payload begins.
      if (found && (found.index < (plain.length * 2) / 3 || text.endsWith(part))) return part;
    }
    return excerpt(text);
  }
}

export class Attacks implements Detector {
  readonly #attacks = SIGNATURES.map((signature) => new Attack(signature));

  see(entry: Entry): void {
    if (entry.kind === 'frame') return;
    const line = decoded(entry.text);
    const request = entry.request && decoded(entry.request);
    for (const attack of this.#attacks) attack.see(entry, line, request);
  }

  leads(): Lead[] {
    return this.#attacks.flatMap((attack) => attack.leads());
  }
}

function oneOrAll(count: number): string {
  return count === 1 ? 'it' : 'all of them';
}
