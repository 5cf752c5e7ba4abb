import { detached } from './tally.js';

export interface Time {
  /** As the log writes it. */
  readonly text: string;
  /** For ordering and windows within one log. Zones are ignored. */
  readonly seconds: number;
}

const MONTHS = 'Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec';
const CLOCK = String.raw`\d\d:\d\d:\d\d`;
const STAMP = new RegExp(
  [
    String.raw`(\d{4})[-/](\d\d)[-/](\d\d)(?:T| {1,2})${CLOCK}`, // ISO 8601, nginx
    String.raw`(\d\d)[-/ ](${MONTHS})[-/ ](\d{4})[: ]${CLOCK}`, // access logs, Tomcat, Redis
    String.raw`(?:[MTWFS][a-u]{2} )?(${MONTHS}) {1,2}(\d\d?) ${CLOCK}(?:(?:\.\d{1,9})? (\d{4})(?=\]))?`, // syslog, Apache
  ].join('|'),
);
const SEARCHED_LENGTH = 120;

/** Reads the timestamps of one log, in order: syslog has no year, so a new one shows only as January after December. */
export class TimeReader {
  #latest: Time | undefined;
  #year = 2000;
  #month = 0;

  /** The first timestamp near the start of `text`, and where it ends. */
  find(text: string): { time: Time; start: number; end: number } | undefined {
    const match = STAMP.exec(text.slice(0, SEARCHED_LENGTH));
    if (!match) return undefined;
    if (match[0] !== this.#latest?.text) this.#latest = { text: detached(match[0]), seconds: this.#secondsOf(match) };
    return { time: this.#latest, start: match.index, end: match.index + match[0].length };
  }

  #secondsOf([text, isoYear, isoMonth, isoDay, day, name, year, syslogName, syslogDay, lateYear]: string[]): number {
    const month = isoMonth ? Number(isoMonth) - 1 : MONTHS.indexOf(name ?? syslogName ?? '') / 4;
    if (Math.abs(month - this.#month) > 6) this.#year += Math.sign(this.#month - month);
    this.#month = month;
    const [, hours, minutes, seconds] = /[T :](\d\d):(\d\d):(\d\d)/.exec(text ?? '') ?? [];
    const date = Date.UTC(Number(isoYear ?? year ?? lateYear ?? this.#year), month, Number(isoDay ?? day ?? syslogDay));
    return date / 1000 + Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
  }
}

/** Seconds, or milli-, micro- or nanoseconds, since 1970. */
export function epochTime(value: number): Time | undefined {
  const seconds = [1, 1e3, 1e6, 1e9].map((unit) => Math.floor(value / unit)).find((each) => each > 5e8 && each < 5e9);
  return seconds ? { text: new Date(seconds * 1000).toISOString().replace('.000', ''), seconds } : undefined;
}
