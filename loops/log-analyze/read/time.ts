// Turns timestamps into times, with what they leave out taken from the others.
import dateParser from 'any-date-parser';
import { detached } from '../log.js';
import { DAY, type Stamp } from './stamp.js';

export interface Time {
  /** As the log writes it. */
  readonly text: string;
  /** Since 1970. */
  readonly seconds: number;
}

const LOCALES = ['en-US', 'de', 'fr', 'es', 'pt', 'it', 'nl'];
const UNPADDED = /^(20\d\d)(\d{2,3})$/;
const SHORT_DATE = /^(\d\d)[-/.](\d\d)[-/.](\d\d)$/;
const DAY_OR_MONTH = /^(\d\d?)([-/.])(\d\d?)[-/.]\d/;

/** What a timestamp may leave out, as learnt from the others. */
export class Calendar {
  /** Set when something that had been assumed turns out otherwise: the times read so far are then wrong. */
  isRevised = false;
  readonly #known = new Map<string, number>();
  readonly #assumed = new Map<string, number>();

  get(fact: string, assumption: number): number {
    const known = this.#known.get(fact);
    if (known === undefined) this.#assumed.set(fact, assumption);
    return known ?? assumption;
  }

  learn(fact: string, value: number): void {
    if (this.#known.has(fact)) return;
    this.#known.set(fact, value);
    if ((this.#assumed.get(fact) ?? value) !== value) this.isRevised = true;
  }
}

type DateParts = { readonly year?: number; readonly month?: number; readonly day?: number };

const MAX_DATES = 1000;
const LEAP_YEAR = Date.UTC(2000, 6) / 1000;

/** Reads the timestamps of one file, in order. */
export class TimeReader {
  readonly #calendar: Calendar;
  readonly #dayFirst: string;
  readonly #yearFirst: string;
  /** Parsing is slow, and a file that mixes formats changes its date at every line. */
  readonly #parts = new Map<string, DateParts | undefined>();
  #date = '';
  #midnight: number | undefined;
  #latest: Time | undefined;

  constructor(calendar: Calendar, file: number) {
    this.#calendar = calendar;
    this.#dayFirst = `day first in ${file}`;
    this.#yearFirst = `year first in ${file}`;
  }

  timeOf({ text, date, seconds, offset }: Stamp): Time | undefined {
    if (seconds > 2 * DAY) {
      this.#calendar.learn('day', seconds - (seconds % DAY));
      return { text, seconds };
    }
    if (date && date !== this.#date) {
      this.#learnOrder(this.#date, date);
      const midnight = this.#midnightOf(date);
      if (midnight === undefined) return undefined;
      [this.#date, this.#midnight] = [detached(date), midnight];
    }
    if (offset !== undefined) this.#calendar.learn('offset', offset);
    this.#midnight ??= this.#calendar.get('day', LEAP_YEAR);
    let at = this.#midnight + seconds - (offset ?? this.#calendar.get('offset', 0));
    if (!date && this.#latest && at < this.#latest.seconds - DAY / 2) {
      this.#midnight += DAY;
      at += DAY;
    }
    if (at !== this.#latest?.seconds) this.#latest = { text: detached(text), seconds: at };
    return this.#latest;
  }

  /** Of 17/06/09 and 17/06/10, the part that changes from one record to the next is not the year. */
  #learnOrder(before: string, after: string): void {
    const a = SHORT_DATE.exec(before);
    const b = a && SHORT_DATE.exec(after);
    if (a && b && (a[1] === b[1]) !== (a[3] === b[3])) this.#calendar.learn(this.#yearFirst, Number(a[1] === b[1]));
  }

  #midnightOf(date: string): number | undefined {
    const unpadded = this.#unpadded(date);
    if (unpadded !== undefined) return unpadded;
    if (this.#parts.size >= MAX_DATES) this.#parts.clear();
    if (!this.#parts.has(date)) this.#parts.set(detached(date), this.#partsOf(date));
    const { year, month, day } = this.#parts.get(date) ?? {};
    if (!month || !day) return undefined;
    const inYear = (each: number): number => Date.UTC(each, month - 1, day) / 1000;
    if (year) {
      this.#calendar.learn('day', inYear(year));
      return inYear(year);
    }
    // syslog has no year, so it is the one that puts the date nearest to the last.
    const near = this.#midnight ?? this.#calendar.get('day', LEAP_YEAR);
    const nearYear = new Date(near * 1000).getUTCFullYear();
    if (Math.abs(inYear(nearYear) - near) < 180 * DAY) return inYear(nearYear);
    return [0, -1, 1].map((step) => inYear(nearYear + step)).sort((a, b) => Math.abs(a - near) - Math.abs(b - near))[0];
  }

  /** 2018111 is 11 January or 1 November, whichever is nearer to the date before it. 201012 is a short date. */
  #unpadded(date: string): number | undefined {
    const [, year, rest = ''] = UNPADDED.exec(date) ?? [];
    if (!(Number(year) > 2012)) return undefined;
    const near = this.#midnight ?? 0;
    return [1, 2]
      .map((cut) => [Number(rest.slice(0, cut)), Number(rest.slice(cut))] as const)
      .filter(([month, day]) => month <= 12 && day >= 1 && day <= 31)
      .map(([month, day]) => Date.UTC(Number(year), month - 1, day) / 1000)
      .sort((a, b) => Math.abs(a - near) - Math.abs(b - near))[0];
  }

  #partsOf(date: string): DateParts | undefined {
    const [, year, month, day] = SHORT_DATE.exec(date)?.map(Number) ?? [];
    if (year !== undefined && this.#calendar.get(this.#yearFirst, Number(year > 31)))
      return { year: 2000 + year, month, day };
    const [, first, separator, second] = DAY_OR_MONTH.exec(date) ?? [];
    if (Number(first) > 12 || Number(second) > 12) this.#calendar.learn(this.#dayFirst, Number(Number(first) > 12));
    const isDayFirst = first && this.#calendar.get(this.#dayFirst, Number(separator === '.'));
    const plain = /^[\d./:-]+$/.test(date) ? date.replace(/[./:]/g, '-') : date.replace(/^(\d{4}) (.*)/, '$2 $1');
    const ordered = first
      ? plain.replace(/^(\d+)-(\d+)-/, isDayFirst ? '$2/$1/' : '$1/$2/')
      : plain.replace(/^\d{6}$/, '20$&');
    for (const locale of /[a-z]/i.test(date) ? LOCALES : LOCALES.slice(0, 1)) {
      const parts = dateParser.attempt(ordered.replace(/ +/g, ' '), locale);
      if (parts.month && parts.day) return parts;
    }
    return undefined;
  }
}
