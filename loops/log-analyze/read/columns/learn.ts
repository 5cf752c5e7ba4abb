import { type Columns, factsOf } from '../facts.js';
import type { Frame } from '../frames/frame.js';
import type { Stamp } from '../stamp.js';
import { learnLevelColumns, learnLevelField } from './levels.js';
import { learnTimeColumn, learnTimeFields } from './times.js';

const SAMPLES = 40;
/** Fewer samples than this don't overturn what is known. */
const ENOUGH = 10;

/** A file's columns, from samples of its next records. `known` are those of the records before. */
export function learnColumns(frames: readonly Frame[], known: Columns): Columns {
  // The lines of a stack trace have no columns.
  const records = frames.filter(({ text, fields }) => fields || /^\S|^ +\d/.test(text));
  const count = Math.min(SAMPLES, records.length);
  // Not at even steps, which could meet the same line of each record.
  const samples =
    records.length === count
      ? records
      : Array.from(
          { length: count },
          (_, index) => records[Math.floor(((index * 0.618) % 1) * records.length)] as Frame,
        );
  const learn = <Sample, Found>(
    from: readonly Sample[],
    had: Found,
    find: (from: readonly Sample[]) => Found,
  ): Found => (had && from.length < ENOUGH ? had : find(from));

  let read = samples.map((frame) => factsOf(frame, {}));
  const areMost = (some: readonly unknown[]): boolean => some.length > samples.length / 2;
  const untimed = read.flatMap(({ stamp, logged }) => (!stamp && logged ? logged.text : []));
  const time = learn(untimed, known.time, (lines) => (areMost(lines) ? learnTimeColumn(lines) : undefined));
  if (time) read = samples.map((frame) => factsOf(frame, { time }));

  const timed = read.filter(({ stamp }) => stamp);
  const heads = (timed.length >= 2 ? timed : read).flatMap(({ logged }) => logged?.head ?? []);
  const structured = samples.flatMap(({ fields }) => (fields ? [fields] : []));
  const undated = samples.flatMap(({ fields }, index) => (fields && !isDated(read[index]?.stamp) ? [fields] : []));
  return {
    time,
    levels: learn(heads, known.levels?.length ? known.levels : undefined, (lines) =>
      learnLevelColumns(lines, known.levels),
    ),
    timeFields: learn(undated, known.timeFields, (rows) => (areMost(rows) ? learnTimeFields(rows) : undefined)),
    levelField: learn(structured, known.levelField, (rows) => learnLevelField(rows, known.levelField)),
  };
}

/** An epoch has no `date`, and is in UTC. */
function isDated(stamp: Stamp | undefined): boolean {
  return stamp !== undefined && (stamp.date !== '' || stamp.offset === 0);
}
