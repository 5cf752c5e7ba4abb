import dateParser from 'any-date-parser';
import { detached } from '../log.js';

export interface Time {
  /** As the log writes it. */
  readonly text: string;
  /** Since 1970. */
  readonly seconds: number;
}

/** Where a timestamp stands in a text, and its parts. */
export interface Stamp {
  readonly start: number;
  readonly end: number;
  readonly text: string;
  /** Empty for a time of day alone, or an epoch. */
  readonly date: string;
  /** Since midnight, or for an epoch since 1970. */
  readonly seconds: number;
  readonly offset?: number;
}

const DAY = 86_400;
const SEARCHED_LENGTH = 200;
const LOCALES = ['en-US', 'de', 'fr', 'es', 'pt', 'it', 'nl'];
const MONTH = String.raw`(?:jan|ene|gen|f[eé][bv]|m[aä]r|mrt|a[pbv]r|ma[iyg]|mei|ju[nli]|giu|lug|aug|ago|ao[uû]|se[pt]|o[ckut]t|nov|d[eéi][cz])[a-zéû]{0,7}\.?`;
const DATES = [
  String.raw`\d{4}[-/.年] ?(?:\d\d?|${MONTH})[-/.月] ?\d\d?日?`,
  String.raw`\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?`,
  String.raw`\d\d?\.?[-/ ]${MONTH}[-/ ,]{1,2}\d\d(?:\d\d)?`,
  String.raw`(?:\d{4} )?${MONTH} {1,2}\d\d?(?:st|nd|rd|th)?(?:,? \d{4})?`,
  String.raw`\d\d?\.? ${MONTH}|(?:20)?\d\d[01]\d[0-3]\d|\d\d[-/.]\d\d`,
].join('|');
const DATE_BEFORE = new RegExp(
  String.raw`(?<![\d.])((?:\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?)(${DATES})(?:[T:_-]|"?[,;|\t]"?|,? (?:[-@|] |at |(?:[上下]午|午[前後]|오[전후]) ?)?| {2,3})$|(?<![\d.])()(${DATES}), $`,
  'i',
);
const WHOLE_DATE = new RegExp(`^(?:${DATES})$`, 'i');
const CLOCK =
  /(?<!\d)([0-2]?\d)(?::([0-5]\d)(?::([0-6]\d))?|\.([0-5]\d)\.([0-5]\d))(?!\d)([.,:]\d{1,9}(?![\d.]))?( ?[ap]m\b)?(?: ?(z\b|(?:utc|gmt)\b(?![+-])|(?:utc|gmt)?[+-][01]\d:?(?:[034][05])?(?![\d.])))?/gi;
const HALF_OF_DAY = /[上下]午|午[前後]|오[전후]/;
const LATE_YEAR = /^(?: [A-Z]{3,4})? ((?:19|20)\d\d)(?![\w.:/-])/;
/** These have no colon to be found by: `20250617T101405`, klog's `E0617 `, and an epoch that opens a line. */
const COMPACT = /^\[?((?:20)?\d\d[01]\d[0-3]\d)[T _-]?([0-2]\d)([0-5]\d)([0-5]\d)(?:[.,]\d{1,9})?Z?(?!\w)/;
const KLOG = /^[IWEF]([01]\d)([0-3]\d) $/;
const EPOCH = /^(?:\[|type=\w{1,40} msg=audit\()?([12]\d{9}(?:\d{3}){0,3}(?:\.\d{1,9})?)(?![\w.])/;
const DAY_OR_MONTH = /^(\d\d?)([-/.])(\d\d?)[-/.]\d/;

/** The first timestamp near the start of `text`. */
export function stampIn(text: string): Stamp | undefined {
  const head = text.slice(0, SEARCHED_LENGTH);
  const epoch = EPOCH.exec(head);
  const compact = COMPACT.exec(head);
  if (compact && (!epoch || compact[1]?.length === 8)) {
    const [{ length }, date = '', hours, minutes, seconds] = compact;
    const sinceMidnight = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
    return { start: 0, end: length, text: compact[0], date, seconds: sinceMidnight };
  }
  const stamp = epoch && epochStamp(Number(epoch[1]), epoch[0].length);
  if (stamp) return stamp;
  CLOCK.lastIndex = 0;
  for (let clock = CLOCK.exec(head); clock; clock = CLOCK.exec(head)) {
    const found = stampAround(clock, head);
    if (found) return found;
  }
  return undefined;
}

/** A field's value may also be a date alone, or a spreadsheet's count of days. */
export function stampOfValue(value: string): Stamp | undefined {
  const { length: end } = value;
  if (/^[3-6]\d{4}\.\d+$/.test(value)) return epochStamp(Math.round((Number(value) - 25_569) * DAY), end);
  if (/^1\.\d+e\+?\d+$/i.test(value)) return epochStamp(Number(value), end);
  const isDate = end >= 8 && end < 30 && WHOLE_DATE.test(value);
  return isDate ? { start: 0, end, text: value, date: value, seconds: 0 } : stampIn(value);
}

/** The text before the latest clock, and the date in it: the lines of a log nearly all repeat it. */
let latest = { written: '\n', date: '' };

function stampAround(clock: RegExpExecArray, head: string): Stamp | undefined {
  const [whole, hours, minutes = clock[4], seconds = clock[5], , , fraction = '', half = '', zone] = clock;
  const { index } = clock;
  let start = index - latest.written.length;
  let { date } = latest;
  if (!head.endsWith(latest.written, index) || /[\w./-]/.test(head.charAt(start - 1))) {
    const before = head.slice(Math.max(0, index - 44), index);
    const found = DATE_BEFORE.exec(before);
    const klog = KLOG.exec(before);
    if (found) latest = { written: detached(found[0]), date: detached(found[2] ?? found[4] ?? '') };
    else if (!klog && !(clock[3] && /^(?:\[|\s*)$/.test(before))) return undefined;
    date = found ? latest.date : klog ? `${klog[1]}-${klog[2]}` : '';
    start = found ? index - found[0].length : klog ? 1 : index;
  }
  const after = index + whole.length;
  const year = /^[a-z]\D+\d\d?$/i.test(date) ? LATE_YEAR.exec(head.slice(after, after + 12)) : null;
  const period = half || HALF_OF_DAY.exec(head.slice(Math.max(0, index - 3), index))?.[0];
  const hour = period ? (Number(hours) % 12) + (/[p下後후]/i.test(period) ? 12 : 0) : Number(hours);
  const offset = zone === undefined ? undefined : offsetOf(zone);
  const toSeconds = head.slice(start, index + (hours?.length ?? 0) + (seconds ? 6 : 3));
  return {
    start,
    end: after + (year?.[0].length ?? 0),
    text: year ? head.slice(start, after + year[0].length) : toSeconds + half + (offset ? ` ${zone}` : ''),
    date: year ? `${date} ${year[1]}` : date,
    seconds: hour * 3600 + Number(minutes) * 60 + Number(seconds ?? 0) + Number(`0.${fraction.slice(1)}`),
    offset,
  };
}

function offsetOf(zone: string): number {
  const [, sign, hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)?/.exec(zone) ?? [];
  return (sign === '-' ? -60 : 60) * (Number(hours) * 60 + Number(minutes));
}

/** Seconds, or milli-, micro- or nanoseconds, since 1970. */
function epochStamp(value: number, end: number): Stamp | undefined {
  const seconds = [1, 1e3, 1e6, 1e9].map((unit) => value / unit).find((each) => each > 9e8 && each < 3e9);
  if (!seconds) return undefined;
  const text = `${new Date(seconds * 1000).toISOString().slice(0, 19)}Z`;
  return { start: 0, end, text, date: '', seconds, offset: 0 };
}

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
  /** Parsing is slow, and a file that mixes formats changes its date at every line. */
  readonly #parts = new Map<string, DateParts | undefined>();
  #date = '';
  #midnight: number | undefined;
  #latest: Time | undefined;

  constructor(calendar: Calendar, file: number) {
    this.#calendar = calendar;
    this.#dayFirst = `day first in ${file}`;
  }

  timeOf({ text, date, seconds, offset }: Stamp): Time | undefined {
    if (seconds > 2 * DAY) {
      this.#calendar.learn('day', seconds - (seconds % DAY));
      return { text, seconds };
    }
    if (date && date !== this.#date) {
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

  #midnightOf(date: string): number | undefined {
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
    return [0, -1, 1].map((step) => inYear(nearYear + step)).sort((a, b) => Math.abs(a - near) - Math.abs(b - near))[0];
  }

  #partsOf(date: string): DateParts | undefined {
    const [, first, separator, second] = DAY_OR_MONTH.exec(date) ?? [];
    if (Number(first) > 12 || Number(second) > 12) this.#calendar.learn(this.#dayFirst, Number(Number(first) > 12));
    const isDayFirst = first && this.#calendar.get(this.#dayFirst, Number(separator === '.'));
    const plain = /^[\d./-]+$/.test(date) ? date.replace(/[./]/g, '-') : date.replace(/^(\d{4}) (.*)/, '$2 $1');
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
