import { numbered, placeOf } from '../shared/folder/excerpts.js';
import { filesOf } from '../shared/folder/files.js';
import { pageOf } from '../shared/folder/page.js';
import type { Context } from './setup.js';

/** `test/a.js:12`, `file:///app/a.js:12:5`, `a.ts(12,5)` and Python's `File "a.py", line 12`. */
const PLACE = /(?<![\w./@-])(?:file:\/\/)?([\w./@-]{1,300}\.[a-z]\w{0,8})(?::|\(|", line )(\d+)/g;
const MAX_TRIED = 30;
const MAX_SHOWN = 3;
const AROUND = { before: 4, lines: 7, length: 800 };

/** The source at the first places in the folder that a check's output names, such as the assertion that failed. */
export async function citedLines(output: string, ctx: Context): Promise<string> {
  const files = filesOf(ctx);
  const shown: { source: string; line: number; endLine: number; text: string }[] = [];
  for (const [, path = '', number] of [...output.matchAll(PLACE)].slice(0, MAX_TRIED)) {
    const [file, cited] = [await files.tryRead(path), Number(number)];
    if (!file || cited > file.lines.length) continue;
    if (shown.some(({ source, line, endLine }) => source === file.path && line <= cited && cited <= endLine)) continue;
    const line = Math.max(1, cited - AROUND.before);
    const page = pageOf(file.lines, line, AROUND.lines, AROUND.length);
    if (shown.push({ source: file.path, line, endLine: line + page.length - 1, text: page.join('\n') }) === MAX_SHOWN)
      break;
  }
  return shown.map((excerpt) => `\n${placeOf(excerpt)}\n${numbered(excerpt)}`).join('\n');
}
