import type { LoopCtx } from 'loopchart';
import { type Excerpt, placeOf } from '../shared/folder/excerpts.js';
import { type FolderVars, filesOf, type TextFile } from '../shared/folder/files.js';
import { pageOf } from '../shared/folder/page.js';
import { counted } from '../shared/wording.js';
import { citationsIn, pathsNamedIn } from './citations.js';

export interface Evidence {
  /** The cited lines. */
  readonly cited: Excerpt[];
  /** For the model: one for each citation that leads nowhere. */
  readonly problems: string[];
  /** Paths that the answer names without a line, and that no listed file has. */
  readonly absent: string[];
}

const MAX_QUOTED_LINES = 40;
const MAX_QUOTED_LENGTH = 4_000;

/** Looks up each file and line that an answer cites. */
export async function evidenceFor(answer: string, ctx: LoopCtx<FolderVars>): Promise<Evidence> {
  const files = filesOf(ctx);
  const { paths } = await files.list();
  const cited = new Map<string, Excerpt>();
  const problems = new Set<string>();
  const citations = citationsIn(answer, new Set(paths));
  let unknown = citations;

  for (const source of new Set(citations.map((citation) => citation.source))) {
    const file = await files.tryRead(source);
    if (!file) continue;
    for (const { line, endLine } of citations.filter((citation) => citation.source === source)) {
      const place = { source: file.path, line, endLine };
      if (line < 1 || endLine < line || endLine > file.lines.length)
        problems.add(`${placeOf(place)} does not exist: the file has ${counted(file.lines.length, 'line')}.`);
      else cited.set(placeOf(place), { ...place, text: quote(file, line, endLine) });
    }
    // What a cited file itself says, such as db.prod:5432, is a quotation and not a citation.
    unknown = unknown.filter(
      (each) => each.source !== source && !file.lines.some((text) => text.includes(each.written)),
    );
  }
  for (const { source } of unknown) {
    const meant = paths.find((path) => path.endsWith(`/${source}`));
    problems.add(`${source} is not a file that you can read.${meant ? ` Its whole path may be ${meant}.` : ''}`);
  }
  const absent = pathsNamedIn(answer).filter((named) => !paths.some((path) => `/${path}`.endsWith(`/${named}`)));
  return { cited: [...cited.values()], problems: [...problems], absent };
}

function quote({ lines }: TextFile, line: number, endLine: number): string {
  return pageOf(lines, line, Math.min(MAX_QUOTED_LINES, endLine - line + 1), MAX_QUOTED_LENGTH).join('\n');
}
