import type { Attachment } from 'loopchart';
import { logLines } from '../log.js';
import { Attacks } from './attacks.js';
import { bySeverity, type Candidate, type Detector } from './candidate.js';
import { type Entry, EntryReader } from './entry.js';
import { Faults } from './faults.js';
import { LEVELS, type Level } from './level.js';
import { Logins } from './logins.js';
import { Occurrences } from './occurrences.js';
import { shapeOf } from './shape.js';
import { Tally } from './tally.js';

/** What one pass over a log found. Its size doesn't grow with the log's. */
export type Digest = {
  readonly name: string;
  readonly lines: number;
  /** Without the white space around each line. */
  readonly characters: number;
  readonly span: { readonly from: string; readonly to: string } | null;
  readonly levels: readonly { readonly level: Level; readonly count: number }[];
  /** Lines that report a refused or an accepted login. */
  readonly logins: { readonly failed: number; readonly accepted: number };
  readonly sources: readonly { readonly source: string; readonly count: number }[];
  readonly patterns: readonly { readonly pattern: string; readonly count: number; readonly line: number }[];
  /** False when there were too many patterns or sources to keep them all: their counts are then lower bounds. */
  readonly exact: boolean;
  /** The most severe first. */
  readonly candidates: readonly Candidate[];
};

const TOP_SOURCES = 5;
const TOP_PATTERNS = 15;

export async function scanLog(log: Attachment, signal?: AbortSignal): Promise<Digest> {
  const reader = new EntryReader();
  const [attacks, logins] = [new Attacks(), new Logins()];
  const detectors: readonly Detector[] = [logins, attacks, new Faults()];
  const all = new Occurrences();
  const levels = new Map<Level | undefined, number>();
  const sources = new Tally<{ count: number }>();
  const patterns = new Tally<{ count: number; line: number }>();
  let entry: Entry | undefined;
  let lines = 0;
  let characters = 0;

  for await (const batch of logLines(log, signal)) {
    for (const line of batch) {
      lines = line.number;
      const { length } = line.text.trim();
      if (length === 0) continue;
      characters += length;
      if (entry?.line === line.number) {
        // Padding must not hide a payload, but the rest of a very long line is no message of its own.
        attacks.see({ ...entry, text: line.text, request: entry.request && line.text.split(' HTTP/', 1)[0] });
        continue;
      }
      entry = reader.read(line);
      const shape = entry.kind === 'frame' ? '' : shapeOf(entry);
      all.add(entry);
      levels.set(entry.level, (levels.get(entry.level) ?? 0) + 1);
      if (entry.source) sources.findOrAdd(entry.source, () => ({ count: 0 })).count++;
      if (shape) patterns.findOrAdd(shape, () => ({ count: 0, line: line.number })).count++;
      for (const detector of detectors) detector.see(entry, shape);
    }
  }

  return {
    name: log.name,
    lines,
    characters,
    span: all.span ?? null,
    levels: LEVELS.map((level) => ({ level, count: levels.get(level) ?? 0 })).filter(({ count }) => count > 0),
    logins: logins.totals,
    sources: sources
      .ranked()
      .slice(0, TOP_SOURCES)
      .map(([source, { count }]) => ({ source, count })),
    patterns: patterns
      .ranked()
      .slice(0, TOP_PATTERNS)
      .map(([pattern, seen]) => ({ pattern, ...seen })),
    exact: sources.exact && patterns.exact,
    candidates: detectors
      .flatMap((detector) => detector.leads())
      .sort(bySeverity)
      .map((lead, index) => ({ id: `C${index + 1}`, ...lead })),
  };
}
