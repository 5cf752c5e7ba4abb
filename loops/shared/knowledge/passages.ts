import type { TextFile } from '../folder/files.js';
import type { Passage } from './retriever.js';

/** A passage ends at the first blank line past this length. */
const USUAL_LENGTH = 600;
const MAX_LENGTH = 1_200;
/** The pieces of a longer line overlap, so that a sentence is likely to be whole in one. */
const OVERLAP = 150;
const HEADING = /^#{1,6}\s+(\S.*)/;
const FENCE = /^\s*(?:```|~~~)/;

/** Cuts a file at its headings and paragraphs. Each passage has the heading above it as its title. */
export function passagesOf({ path, lines }: TextFile): Passage[] {
  const isMarkdown = /\.(?:md|mdx|markdown)$/i.test(path);
  const passages: Passage[] = [];
  let title: string | undefined;
  let open: string[] = [];
  let start = 1;
  let length = 0;
  let inCode = false;

  function close(): void {
    const text = open.join('\n').trimEnd();
    const endLine = start + text.split('\n').length - 1;
    for (let at = 0; text && (at === 0 || at + OVERLAP < text.length); at += MAX_LENGTH - OVERLAP)
      passages.push({ source: path, title, line: start, endLine, text: text.slice(at, at + MAX_LENGTH) });
    open = [];
    length = 0;
  }

  for (const [index, line] of lines.entries()) {
    if (FENCE.test(line)) inCode = !inCode;
    const heading = isMarkdown && !inCode ? HEADING.exec(line)?.[1] : undefined;
    const isBlank = line.trim() === '';
    if (heading || length + line.length > MAX_LENGTH || (isBlank && length > USUAL_LENGTH)) close();
    title = heading?.slice(0, 200) ?? title;
    if (isBlank && open.length === 0) continue;
    if (open.length === 0) start = index + 1;
    open.push(line);
    length += line.length + 1;
  }
  close();
  return passages;
}
