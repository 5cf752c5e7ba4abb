import { clip } from 'loopchart';

/** The lines from `from` (counted from 1) that fit in `maxLength`. There is always one, cut if it has to be. */
export function pageOf(lines: readonly string[], from: number, maxLines: number, maxLength: number): string[] {
  const page: string[] = [];
  let room = maxLength;
  for (const line of lines.slice(from - 1, from - 1 + maxLines)) {
    room -= line.length + 1;
    if (room < 0 && page.length > 0) break;
    page.push(clip(line, maxLength));
  }
  return page;
}
