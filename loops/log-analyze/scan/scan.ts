import type { Attachment } from 'loopchart';
import { bySeverity } from '../../shared/severity.js';
import { detached, excerpt } from '../log.js';
import { type Entry, gistOf } from '../read/entry.js';
import { LEVELS, type Level } from '../read/level.js';
import { Calendar } from '../read/time.js';
import { type FileRead, readTimeline } from '../read/timeline.js';
import { Attacks } from './attacks.js';
import type { Digest, Reading } from './digest.js';
import { Faults } from './faults.js';
import { loginSignOf } from './login-signs.js';
import { Logins } from './logins.js';
import { Occurrences } from './occurrences.js';
import { Quotes } from './quotes.js';
import { shapeOf } from './shape.js';
import { Tally } from './tally.js';
import { Templates } from './templates.js';

const TOP_SOURCES = 5;
const TOP_PATTERNS = 15;
const TOP_BURSTS = 3;
const TOP_RARE = 10;
const FEW = 3;
/** At least this many in a minute, and this many times what an even pace would put there. */
const BURST = { count: 10, factor: 5 };

/** Throws if no file can be read. */
export async function scanLogs(logs: readonly Attachment[], signal?: AbortSignal): Promise<Digest> {
  const calendar = new Calendar();
  for (;;) {
    const scan = new Scan();
    calendar.isRevised = false;
    const files = await readTimeline(logs, (entry) => scan.see(entry), { calendar, signal });
    // A date such as 13/06 can show that those before it were misread. Each such fact is learnt only once.
    if (calendar.isRevised) continue;
    if (files.every(({ error }) => error)) throw files[0]?.error;
    const names = logs.map(({ name }) => name);
    const quotes = new Quotes(names);
    // Twice, so that a secret which any example names is masked in all of them.
    scan.digest(names, files, quotes);
    return scan.digest(names, files, quotes);
  }
}

class Scan {
  readonly #attacks = new Attacks();
  readonly #logins = new Logins();
  readonly #faults = new Faults();
  readonly #all = new Occurrences();
  readonly #levels = new Map<Level | undefined, number>();
  readonly #sources = new Tally<{ count: number }>();
  readonly #patterns = new Tally<{ count: number; file: number; line: number; gist: string }>();
  readonly #unrated = new Templates();
  readonly #had = { withTime: 0, withLevel: 0, withStatus: 0 };

  see(entry: Entry): void {
    this.#attacks.see(entry);
    if (entry.isRest) return;
    const { file, line, level, status, source } = entry;
    const gist = gistOf(entry);
    const shape = shapeOf(gist);
    const login = loginSignOf(entry);
    this.#logins.see(entry, login);
    const isFault = this.#faults.see(entry, shape, login);
    if (!level && !login && !isFault) this.#unrated.add(entry, shape);

    this.#all.add(entry);
    if (entry.hasOwnTime) this.#had.withTime++;
    if (status) this.#had.withStatus++;
    if (entry.hasOwnLevel) this.#had.withLevel++;
    this.#levels.set(level, (this.#levels.get(level) ?? 0) + 1);
    if (source) this.#sources.findOrAdd(source, () => ({ count: 0 })).count++;
    this.#patterns.findOrAdd(shape, () => ({ count: 0, file, line, gist: detached(gist.slice(0, 400)) })).count++;
  }

  digest(names: readonly string[], files: readonly FileRead[], quotes: Quotes): Digest {
    const logins = this.#logins.leads(quotes);
    const guessers = new Set(logins.map(({ source }) => source));
    const leads = [...logins, ...this.#attacks.leads(quotes), ...this.#faults.leads(quotes, guessers)];
    return {
      name: names.join(', '),
      lines: files.reduce((sum, { lines }) => sum + lines, 0),
      characters: files.reduce((sum, { characters }) => sum + characters, 0),
      reading: {
        files: files.map(({ lines, error }, index) => ({
          name: names[index] ?? '',
          lines,
          ...(error ? { error: error instanceof Error ? error.message : String(error) } : {}),
        })),
        records: this.#all.count,
        ...this.#had,
        ...this.#rest(quotes),
      },
      span: this.#all.span ?? null,
      levels: LEVELS.map((level) => ({ level, count: this.#levels.get(level) ?? 0 })).filter(({ count }) => count > 0),
      logins: this.#logins.totals(quotes),
      sources: this.#sources
        .ranked()
        .slice(0, TOP_SOURCES)
        .map(([source, { count }]) => ({ source, count })),
      patterns: this.#patterns
        .ranked()
        .slice(0, TOP_PATTERNS)
        .map(([, seen]) => ({ pattern: quotes.patternOf(seen), count: seen.count, ...quotes.placeOf(seen) })),
      exact: this.#sources.exact && this.#patterns.exact,
      candidates: leads.sort(bySeverity).map((lead, index) => ({ id: `C${index + 1}`, ...lead })),
    };
  }

  #rest(quotes: Quotes): Pick<Reading, 'unrated' | 'templates' | 'unusual'> {
    const ranked = this.#unrated.ranked();
    const windows = (this.#all.extent ?? this.#all.count) / 60;
    const bursts = ranked
      .filter(({ peak, count }) => peak >= Math.max(BURST.count, (BURST.factor * count) / windows))
      .sort((a, b) => b.peak - a.peak)
      .slice(0, TOP_BURSTS);
    const rareCount = Math.max(FEW, this.#all.count / 200, ranked.at(-1)?.count ?? 0);
    // Of equally rare ones the latest: a log opens with one-off messages, and a crash ends it.
    const rare = ranked
      .filter((template) => !bursts.includes(template) && (template.count <= rareCount || ranked.length <= FEW))
      .slice(-TOP_RARE);
    const unusual = [...bursts, ...rare.reverse()].map((template) => ({
      pattern: excerpt(quotes.masked(template.sample.gist), 0, 200),
      count: template.count,
      ...quotes.placeOf(template.sample),
      ...(bursts.includes(template) && { burst: template.density }),
    }));
    return { unrated: this.#unrated.count, templates: ranked.length, unusual };
  }
}
