import { type Attachment, MASK, maskSecrets } from 'loopchart';
import type { Pattern } from '../shared/pattern.js';
import type { Line } from '../shared/text.js';
import { detached, excerpt, logLines } from './log.js';
import { type Entry, gistOf } from './read/entry.js';
import { TableFramer } from './read/frames/table.js';
import { Calendar } from './read/time.js';
import { readTimeline } from './read/timeline.js';
import { repeatsIn } from './scan/login-signs.js';
import { shapeOf } from './scan/shape.js';
import { Tally } from './scan/tally.js';

export interface Query {
  readonly pattern: Pattern;
  readonly exclude: Pattern | undefined;
  /** The first line of each file to look at. */
  readonly from: number;
  readonly limit: number;
  readonly signal: AbortSignal;
}

const GROUPINGS = {
  source: ({ source }) => source,
  status: ({ status }) => status?.toString(),
  level: ({ level }) => level,
  path: ({ request }) => request?.replace(/^[A-Z]+ /, '').split('?', 1)[0],
  message: gistOf,
  minute: ({ time }) => time?.text.replace(/(\d:\d\d):\d\d(?!:)/, '$1'),
  hour: ({ time }) => time?.text.replace(/(\d):\d\d(?::\d\d)?(?!:|\d)/, '$1:00'),
} satisfies Record<string, (entry: Entry) => string | undefined>;

export type Grouping = keyof typeof GROUPINGS | 'file' | 'capture';
export const GROUP_NAMES = [...Object.keys(GROUPINGS), 'file', 'capture'] as Grouping[];

/** The log's lines, with a table's columns of secrets masked. Other secrets are masked in the few lines that are shown. */
export async function* searchableLines(log: Attachment, signal: AbortSignal): AsyncGenerator<Line[]> {
  const table = new TableFramer(() => {});
  for await (const batch of logLines(log, signal)) {
    if (batch[0]?.number === 1) table.begin(batch);
    yield batch.map((line) => ({ ...line, text: table.masked(line.text) }));
  }
}

/** How many lines match, and the first few of them. */
export async function matchingLines(
  logs: readonly Attachment[],
  { pattern, exclude, from, limit, signal }: Query,
): Promise<{ total: number; matches: { file: string; line: number; text: string }[] }> {
  const matches: { file: string; line: number; text: string }[] = [];
  let total = 0;
  for (const log of logs) {
    let latest = from - 1;
    for await (const batch of searchableLines(log, signal)) {
      for (const { number, text } of batch) {
        if (number <= latest || !pattern.test(text) || exclude?.test(text)) continue;
        latest = number;
        if (++total > limit) continue;
        const masked = maskSecrets(text);
        matches.push({ file: log.name, line: number, text: excerpt(masked, pattern.indexIn(masked)) });
      }
    }
  }
  return { total, matches };
}

/** `repeats` are the further times that its records stand for, as in "message repeated 5 times". */
type Group = { readonly value: string; count: number; repeats: number };

/** How many records match, and the commonest values of one of their fields. */
export async function groupedRecords(
  logs: readonly Attachment[],
  by: Grouping,
  { pattern, exclude, from, limit, signal }: Query,
): Promise<{ total: number; size: number; exact: boolean; groups: Group[] }> {
  const calendar = new Calendar();
  for (;;) {
    const tally = new Tally<Group>();
    let total = 0;
    const see = (entry: Entry): void => {
      const text = entry.cause ? `${entry.text}\n${entry.cause}` : entry.text;
      if (entry.isRest || entry.line < from || !pattern.test(text) || exclude?.test(text)) return;
      total++;
      const field =
        by === 'file' ? logs[entry.file]?.name : by === 'capture' ? pattern.captureIn(text) : GROUPINGS[by](entry);
      const value = (field ?? '(none)').slice(0, 400);
      const group = tally.findOrAdd(by === 'message' ? shapeOf(value) : value, () => ({
        // A capture has lost the name that marks a secret, so it is taken again from the masked record.
        value: detached(by === 'capture' && field ? (pattern.captureIn(maskSecrets(text)) ?? '[masked]') : value),
        count: 0,
        repeats: 0,
      }));
      group.count++;
      group.repeats += repeatsIn(entry.message) - 1;
    };
    calendar.isRevised = false;
    await readTimeline(logs, see, { calendar, signal });
    if (calendar.isRevised) continue;
    const groups = tally
      .ranked()
      .slice(0, limit)
      .map(([, group]) => {
        const value = maskSecrets(group.value);
        return { ...group, value: by === 'message' ? shapeOf(value) : excerpt(value, 0, 160) };
      });
    return { total, size: tally.size, exact: tally.exact, groups };
  }
}

/** Where `quote` starts: at `expected` if it stands there, else on the first line that has it. */
export async function placeOfQuote(
  logs: readonly Attachment[],
  quote: string,
  { expected = 0, signal }: { readonly expected?: number; readonly signal: AbortSignal },
): Promise<{ file: string; line: number; text: string } | undefined> {
  const height = quote.split('\n').length;
  const parts = quote.replace(MASK, '\0').split('\0');
  const holds = (text: string): boolean =>
    parts.every((part) => text.includes(part)) && (text.includes(quote) || maskSecrets(text).includes(quote));
  let first: { file: string; line: number; text: string } | undefined;
  for (const log of logs) {
    const recent: string[] = [];
    lines: for await (const batch of searchableLines(log, signal)) {
      for (const { number, text } of batch) {
        if (recent.push(text) > height) recent.shift();
        const line = number - height + 1;
        const isExpected = line === expected;
        if ((isExpected || (!first && quote !== '')) && holds(recent.join('\n'))) {
          first = { file: log.name, line, text: recent.join('\n') };
          if (isExpected) return first;
        }
        if ((first || quote === '') && line > expected) break lines;
      }
    }
  }
  return first;
}
