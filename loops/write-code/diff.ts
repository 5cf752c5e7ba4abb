import { structuredPatch } from 'diff/lib/patch/create.js';

/** Finding the shortest diff takes time by the square of the changed lines. Past this many, the whole file is shown. */
const MAX_CHANGED_LINES = 2_000;

/** A unified diff, or nothing if the texts are the same. Null is no file. */
export function diffOf(path: string, before: string | null, after: string | null): string {
  if (before === after) return '';
  const patch = structuredPatch(path, path, before ?? '', after ?? '', '', '', {
    context: 3,
    maxEditLength: MAX_CHANGED_LINES,
  });
  const [removed, added] = [marked('-', before), marked('+', after)];
  const hunks = patch?.hunks ?? [
    { oldStart: 1, oldLines: removed.length, newStart: 1, newLines: added.length, lines: [...removed, ...added] },
  ];
  const range = (start: number, count: number): string => `${count === 0 ? start - 1 : start},${count}`;
  return [
    `--- ${before === null ? '/dev/null' : `a/${path}`}`,
    `+++ ${after === null ? '/dev/null' : `b/${path}`}`,
    ...hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`,
      ...lines,
    ]),
  ].join('\n');
}

function marked(sign: string, text: string | null): string[] {
  return text
    ? text
        .replace(/\n$/, '')
        .split('\n')
        .map((line) => sign + line)
    : [];
}
