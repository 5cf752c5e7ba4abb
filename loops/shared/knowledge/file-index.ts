import { createTextIndex } from 'loopchart';
import type { Files } from '../folder/files.js';
import { passagesOf } from './passages.js';
import type { Passage } from './retriever.js';

export interface FileIndex {
  search(query: string, limit: number): Passage[];
  /** Some text did not fit. */
  readonly partial: boolean;
}

const MAX_INDEXED_LENGTH = 10_000_000;
const DOCUMENT = /\.(?:md|mdx|markdown|txt|text|rst|adoc|org)$|(?:^|\/)[^./]+$/i;
const GENERATED = /\.(?:lock|map|svg|min\.\w+)$|-lock\.\w+$/i;

/** Markdown and plain text. */
export function isDocument(path: string): boolean {
  return DOCUMENT.test(path);
}

/** Documents go in first, so that it is code that a large folder loses. */
export async function indexFiles(files: Files, documentsOnly: boolean): Promise<FileIndex> {
  const listing = await files.list();
  const others = documentsOnly ? [] : listing.paths.filter((path) => !isDocument(path) && !GENERATED.test(path));
  const index = createTextIndex();
  const passages: Passage[] = [];
  let { partial } = listing;
  let room = MAX_INDEXED_LENGTH;
  for (const path of [...listing.paths.filter(isDocument), ...others]) {
    if (room <= 0) {
      partial = true;
      break;
    }
    const file = await files.tryRead(path);
    if (!file) continue;
    room -= file.length;
    partial ||= file.truncated;
    for (const passage of passagesOf(file)) {
      index.set(String(passages.length), `${path}\n${passage.text}`, passage.title);
      passages.push(passage);
    }
  }
  return {
    partial,
    search: (query, limit) => index.search(query, limit).flatMap(({ id }) => passages[Number(id)] ?? []),
  };
}
