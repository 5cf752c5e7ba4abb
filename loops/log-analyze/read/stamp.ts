// Finds timestamps in text.
import { detached } from '../log.js';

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

export const DAY = 86_400;
const SEARCHED_LENGTH = 200;
const MONTH = String.raw`(?:jan|ene|gen|f[eé][bv]|m[aä]r|mrt|a[pbv]r|ma[iyg]|mei|ju[nli]|giu|lug|aug|ago|ao[uû]|se[pt]|o[ckut]t|nov|d[eéi][cz])[a-zéû]{0,7}\.?`;
const DATES = [
  String.raw`\d{4}[-/.:年] ?(?:\d\d?|${MONTH})[-/.:月] ?\d\d?日?`,
  String.raw`\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?`,
  String.raw`\d\d?\.?[-/ ]${MONTH}[-/ ,]{1,2}\d\d(?:\d\d)?`,
  String.raw`(?:\d{4} )?${MONTH} {1,2}\d\d?(?:st|nd|rd|th)?(?:,? \d{4})?`,
  String.raw`\d\d?\.? ${MONTH}|(?:20)?\d\d[01]\d[0-3]\d|20[1-9]\d[1-9]\d\d?(?=-)|\d\d[-/.]\d\d`,
].join('|');
const DATE_BEFORE = new RegExp(
  String.raw`(?<![\d.])((?:\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?)(${DATES})(?:[T:_-]|"?[,;|\t]"?|,? (?:[-@|] |at |(?:[上下]午|午[前後]|오[전후]) ?)?| {2,3})$|(?<![\d.])()(${DATES}), $`,
  'i',
);
const WHOLE_DATE = new RegExp(`^(?:${DATES})$`, 'i');
const CLOCK =
  /(?<!\d)([0-2]?\d)(?::([0-5]\d|\d(?=:\d))(?::([0-6]?\d))?|(?:\.|(?<=\d[T _]\d\d)-)([0-5]\d)[.-]([0-5]\d))(?!\d)([.,:]\d{1,9}(?![\d.]))?( ?[ap]m\b)?(?: ?(z\b|(?:utc|gmt)\b(?![+-])|(?:utc|gmt)?[+-][01]\d:?(?:[034][05])?(?![\d.])))?/gi;
const HALF_OF_DAY = /[上下]午|午[前後]|오[전후]/;
const LATE_YEAR = /^(?: [A-Z]{3,4})? ((?:19|20)\d\d)(?![\w.:/-])/;
/** These have no colon to be found by: `20250617T101405`, klog's `E0617 `, and an epoch that opens a line. */
const COMPACT = /^\[?((?:20)?\d\d[01]\d[0-3]\d)[T _-]?([0-2]\d)([0-5]\d)([0-5]\d)(?:[.,]\d{1,9})?Z?(?!\w)/;
const KLOG = /^[IWEF]([01]\d)([0-3]\d) $/;
const EPOCH = /^(?:\[|type=\w{1,40} msg=audit\()?([12]\d{9}(?:\d{3}){0,3}(?:\.\d{1,9})?)(?![\w.])/;
/** What stands before a time that is part of a file's name, as in `api.log.2025-06-17_10:14:05`. */
const IN_FILE_NAME = /\w[._-]$/;

/** The first timestamp near the start of `text`. */
export function stampIn(text: string, searchedLength = SEARCHED_LENGTH): Stamp | undefined {
  const head = text.slice(0, searchedLength);
  const epoch = EPOCH.exec(head);
  const compact = COMPACT.exec(head);
  if (compact && (!epoch || compact[1]?.length === 8)) {
    const [{ length }, date = '', hours, minutes, seconds] = compact;
    const sinceMidnight = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
    return { start: 0, end: length, text: compact[0], date, seconds: sinceMidnight };
  }
  const stamp = epoch && epochStamp(Number(epoch[1]), epoch[0].length);
  if (stamp) return stamp;
  let named: Stamp | undefined;
  CLOCK.lastIndex = 0;
  for (let clock = CLOCK.exec(head); clock; clock = CLOCK.exec(head)) {
    const found = stampAround(clock, head);
    if (found && (found.start === 0 || !IN_FILE_NAME.test(head.slice(Math.max(0, found.start - 6), found.start))))
      return found;
    named ??= found;
    // What looked like a clock may be a date, as in 2025:06:17-10:14:05.
    if (!found) CLOCK.lastIndex = clock.index + 1;
  }
  return named;
}

/** A record's time is read twice: to give its field a role, and for itself. */
let latestValue: { value: string; stamp?: Stamp } = { value: '' };

/** A field's value may also be a date alone, or a spreadsheet's count of days. */
export function stampOfValue(value: string): Stamp | undefined {
  if (value !== latestValue.value) latestValue = { value, stamp: readValue(value) };
  return latestValue.stamp;
}

function readValue(value: string): Stamp | undefined {
  const { length: end } = value;
  if (/^[3-6]\d{4}\.\d+$/.test(value)) return epochStamp(Math.round((Number(value) - 25_569) * DAY), end);
  if (/^1\.\d+e\+?\d+$/i.test(value)) return epochStamp(Number(value), end);
  const isDate = end >= 8 && end < 30 && !value.includes(':') && WHOLE_DATE.test(value);
  return isDate ? { start: 0, end, text: value, date: value, seconds: 0 } : stampIn(value);
}

/** The text before the latest clock, and the date in it: the lines of a log nearly all repeat it. */
let latest = { written: '\n', date: '', lacksYear: false, period: '' };

function stampAround(clock: RegExpExecArray, head: string): Stamp | undefined {
  const {
    index,
    0: whole,
    1: hours = '',
    2: minutes = clock[4] ?? '',
    3: seconds = clock[5],
    6: fraction,
    7: half = '',
    8: zone,
  } = clock;
  let start = index - latest.written.length;
  let known = latest;
  if (!head.endsWith(latest.written, index) || /[\w./-]/.test(head.charAt(start - 1))) {
    const before = head.slice(Math.max(0, index - 44), index);
    const found = DATE_BEFORE.exec(before);
    const klog = KLOG.exec(before);
    if (found) {
      const [written, date] = [detached(found[0]), detached(found[2] ?? found[4] ?? '')];
      latest = {
        written,
        date,
        lacksYear: /^[a-z]\D+\d\d?$/i.test(date),
        period: HALF_OF_DAY.exec(written)?.[0] ?? '',
      };
    } else if (!klog && !(clock[3]?.length === 2 && /^(?:\[|\s*)$/.test(before))) return undefined;
    known = found ? latest : { written: '', date: klog ? `${klog[1]}-${klog[2]}` : '', lacksYear: false, period: '' };
    start = found ? index - found[0].length : klog ? 1 : index;
  }
  const { date } = known;
  const after = index + whole.length;
  const year = known.lacksYear ? LATE_YEAR.exec(head.slice(after, after + 12)) : null;
  const period = half || known.period;
  const hour = period ? (Number(hours) % 12) + (/[p下後후]/i.test(period) ? 12 : 0) : Number(hours);
  const offset = zone === undefined ? undefined : offsetOf(zone);
  const toSeconds = head.slice(start, index + hours.length + 1 + minutes.length + (seconds ? seconds.length + 1 : 0));
  return {
    start,
    end: after + (year?.[0].length ?? 0),
    text: year ? head.slice(start, after + year[0].length) : toSeconds + half + (offset ? ` ${zone}` : ''),
    date: year ? `${date} ${year[1]}` : date,
    seconds:
      hour * 3600 +
      Number(minutes) * 60 +
      Number(seconds ?? 0) +
      (fraction ? Number(fraction.slice(1)) / 10 ** (fraction.length - 1) : 0),
    offset,
  };
}

function offsetOf(zone: string): number {
  if (zone === 'Z') return 0;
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
