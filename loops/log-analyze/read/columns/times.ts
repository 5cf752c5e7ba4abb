// Finds a file's times where one line alone doesn't show them: as bare numbers, far into the line, or in several fields.
import type { Field } from '../fields.js';
import { type Stamp, stampIn, stampOfValue } from '../stamp.js';
import { type Column, columnsOf, foundInMost, SEARCHED_LENGTH } from './cells.js';

export type TimeColumn = (line: string) => Stamp | undefined;

/** Ids and phone numbers have ten digits too, but they are spread wider than one log's times, or begin at a round number. */
const EPOCH = { earliest: 1.05e9, latest: 2.2e9, spread: 10 * 365 * 86_400 };
const MAX_FIELDS = 40;

function areTimes(stamps: readonly Stamp[] | undefined): boolean {
  if (!stamps) return false;
  const epochs = stamps.flatMap(({ date, seconds }) => (date ? [] : seconds));
  const [first, last] = [Math.min(...epochs), Math.max(...epochs)];
  return first > EPOCH.earliest && last < EPOCH.latest && last - first < EPOCH.spread;
}

function timesIn(column: Column): TimeColumn {
  return (line) => {
    const cell = column(line);
    if (!cell || !/^\d{6}/.test(cell.value)) return undefined;
    const stamp = stampIn(line.slice(cell.start));
    return stamp?.start === 0 ? { ...stamp, start: cell.start, end: cell.start + stamp.end } : undefined;
  };
}

/** `lines` show no time near their start. */
export function learnTimeColumn(lines: readonly string[]): TimeColumn | undefined {
  const late: TimeColumn = (line) => stampIn(line, SEARCHED_LENGTH);
  return [late, ...columnsOf(lines).map(timesIn)].find((column) => areTimes(foundInMost(lines, column)));
}

export function stampInFields(fields: readonly Field[], names: readonly string[]): Stamp | undefined {
  const text = names.map((name) => fields.find(([each]) => each === name)?.[1]).join(' ');
  const stamp = text.length < 50 ? stampOfValue(text) : undefined;
  return stamp?.start === 0 && stamp.end === text.length && stamp.text !== stamp.date ? stamp : undefined;
}

/** The names of up to three fields in a row that make a timestamp, such as a month, a day and a clock. */
export function learnTimeFields(records: readonly (readonly Field[])[]): string[] | undefined {
  const names = (records[0] ?? []).slice(0, MAX_FIELDS).map(([name]) => name);
  const runs = [1, 2, 3].flatMap((length) => names.map((_, index) => names.slice(index, index + length)));
  return runs.find((run) => areTimes(foundInMost(records, (fields) => stampInFields(fields, run))));
}
