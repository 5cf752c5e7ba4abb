// Finds where a file keeps its levels. In such a place a word is a level, however late or bare it stands.
import type { Field } from '../fields.js';
import { type Label, type Level, levelIn, levelNamed } from '../level.js';
import { type Column, columnsOf, foundInMost, SEARCHED_LENGTH } from './cells.js';

export type LevelColumn = (line: string) => (Label & { readonly start: number; readonly word: string }) | undefined;

/** These name a level only in a column of levels. They are those of Blue Gene, macOS and WebSphere, among others. */
const MORE_NAMES = new Map<string, Level>([
  ['C', 'fatal'],
  ...['FAILURE', 'Fault'].map((name) => [name, 'error'] as const),
  ...['Default', 'Df', 'Activity', 'A', 'N', 'O'].map((name) => [name, 'info'] as const),
  ...['Db', 'T'].map((name) => [name, 'debug'] as const),
]);
/** Only a column of levels has these, where others may well have "critical" or "F". */
const ROUTINE = /^(?:I|Df|Db|Default|LOG|(?:[Ii]nf|INF|[Dd]eb|DEB|dbg|DBG|[Nn]oti|NOTI|[Tt]rac|TRAC)\w*)$/;
/** After one of these, a word such as "info" was a part of a sentence. */
const PROSE = /^(?:for|of|on|about|from|to|in|is|was|and)$/;
const CAPITALS =
  /(?<![\w/.=-])(?:TRACE|DEBUG|INFO|NOTICE|LOG|WARN|WARNING|ERROR|SEVERE|CRIT|CRITICAL|FATAL|PANIC)(?![\w/.=-])/;
const MIN_DIFFERENT_MESSAGES = 3;
const KEPT_SHARE = 0.2;

export function levelInCell(value: string): Level | undefined {
  return MORE_NAMES.get(value) ?? (/^[A-Z]\d$/.test(value) ? undefined : levelNamed(value));
}

export function labelInColumns(head: string, columns: readonly LevelColumn[] = []): Label | undefined {
  let label: ReturnType<LevelColumn>;
  for (const column of columns) label ??= column(head);
  if (!label || (label.start <= 2 && !/^fail/i.test(label.word))) return label;
  const before = head.slice(0, label.start);
  const after = head.slice(label.end);
  const isLastOfCells =
    /[,;|\t]\W*$/.test(before.slice(-8)) && /\p{L} \p{Ll}+ \p{Ll}/u.test(before) && !/\p{L} \p{L}/u.test(after);
  // The message may come first, and "AUTH FAILURE" is a part of it.
  const isVerdict = /^fail/i.test(label.word) && /auth|log[io]n/i.test(before.slice(-20) + after.slice(0, 10));
  const end = isLastOfCells || isVerdict || !/[\p{L}\d]/u.test(after) ? 0 : label.end;
  return levelIn(before) ?? { level: label.level, end };
}

/** Where columns before it come and go, the level is the first such word in capitals. */
const inCapitals: Column = (line) => {
  const match = CAPITALS.exec(line.slice(0, SEARCHED_LENGTH));
  return match ? { value: match[0], start: match.index, end: match.index + match[0].length } : undefined;
};

function levelsIn(column: Column): LevelColumn {
  return (line) => {
    const cell = column(line);
    const level = cell && levelInCell(cell.value);
    return level && { level, word: cell.value, start: cell.start, end: cell.end };
  };
}

/**
 * A file's columns of levels, the oldest first. One that is `known` stays while some lines have it: a stretch of
 * nothing but errors would not show it by itself, and a file may change its format.
 */
export function learnLevelColumns(lines: readonly string[], known: readonly LevelColumn[] = []): LevelColumn[] {
  const kept = known.filter((column) => lines.filter(column).length > lines.length * KEPT_SHARE).slice(0, 2);
  const rest = lines.filter((line) => !kept.some((column) => column(line)));
  const added = rest.length > lines.length * KEPT_SHARE ? bestColumn(rest) : undefined;
  return added ? [...kept, added] : kept;
}

function bestColumn(lines: readonly string[]): LevelColumn | undefined {
  let best: { column: LevelColumn; count: number; start: number } | undefined;
  for (const column of [...columnsOf(lines), inCapitals].map(levelsIn)) {
    const found = foundInMost(lines, (line) => {
      const label = column(line);
      return label && { ...label, next: /\p{L}+/u.exec(line.slice(label.end))?.[0] };
    });
    if (!found || !areLevels(found)) continue;
    const [count, start] = [found.length, found.reduce((sum, each) => sum + each.start, 0) / found.length];
    if (!best || count > best.count || (count === best.count && start < best.start)) best = { column, count, start };
  }
  return best?.column;
}

/** `next` is the word after each. */
function areLevels(
  found: readonly { readonly word: string; readonly level: Level; readonly next?: string }[],
): boolean {
  if (found.every(({ next = '' }) => PROSE.test(next))) return false;
  if (found.some(({ word }) => ROUTINE.test(word))) return true;
  const levels = new Set(found.flatMap(({ word, level }) => (word.length > 2 ? level : [])));
  if (levels.size > 1) return levels.has('error') || levels.has('warning');
  // One word in every line is a level if the messages after it differ, and else a part of one message.
  return (
    found.every(({ word }) => CAPITALS.test(word)) &&
    new Set(found.map(({ next }) => next)).size >= MIN_DIFFERENT_MESSAGES
  );
}

/** The name of a field that holds levels. */
export function learnLevelField(records: readonly (readonly Field[])[], known: string | undefined): string | undefined {
  const names = new Set([...(known ? [known] : []), ...(records[0] ?? []).map(([name]) => name)]);
  return [...names].find((name) => {
    const values = foundInMost(
      records,
      (fields) => fields.find(([each, value]) => each === name && levelInCell(value))?.[1],
    );
    return values?.some((value) => name === known || ROUTINE.test(value));
  });
}
