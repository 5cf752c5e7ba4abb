import { clip, type LoopCtx } from 'loopchart';
import * as v from 'valibot';
import { type FolderVars, filesOf } from '../folder/files.js';
import { type FileIndex, indexFiles } from './file-index.js';
import { type Passage, retrieverIn } from './retriever.js';

type Searching = LoopCtx<Pick<FolderVars, 'root'>>;

export interface Retrieved {
  readonly passages: Passage[];
  /** Says so if the search could not cover everything; otherwise empty. */
  readonly note: string;
}

export const queryParams = v.object({
  query: v.pipe(v.string(), v.trim(), v.nonEmpty(), v.description("A few keywords, in the sources' language.")),
});

const MAX_PASSAGE_LENGTH = 2_000;
const MAX_QUERY_LENGTH = 2_000;
const MAX_CACHED_INDEXES = 8;

/** By run. Only a cache: a run that is resumed elsewhere builds its index again. */
const indexes = new Map<string, FileIndex & { root: string | null; attachments: unknown }>();

/** Searches with `deps.retriever`, or else in the run's files. */
export async function retrieve(
  ctx: Searching,
  words: string,
  { limit, documentsOnly = false }: { readonly limit: number; readonly documentsOnly?: boolean },
): Promise<Retrieved> {
  const query = words.slice(0, MAX_QUERY_LENGTH);
  const retriever = retrieverIn(ctx.deps);
  if (retriever) {
    const found = await retriever.search(query, { limit, signal: ctx.signal });
    return { passages: found.slice(0, limit).map(bounded), note: '' };
  }
  const index = await indexOf(ctx, documentsOnly);
  const note = index.partial ? 'Only part of the files could be searched.' : '';
  return { passages: index.search(query, limit).map(bounded), note };
}

/** A `finalize` hook. */
export function forgetIndex({ runId }: LoopCtx): void {
  indexes.delete(runId);
}

async function indexOf(ctx: Searching, documentsOnly: boolean): Promise<FileIndex> {
  // Two runtimes may use one run id, so an index is of use only to the run that has this very folder and these attachments.
  const cached = indexes.get(ctx.runId);
  if (cached && cached.root === ctx.vars.root && cached.attachments === ctx.attachments) return cached;
  ctx.emit.status('Indexing the files');
  const index = {
    ...(await indexFiles(filesOf(ctx), documentsOnly)),
    root: ctx.vars.root,
    attachments: ctx.attachments,
  };
  indexes.set(ctx.runId, index);
  for (const runId of [...indexes.keys()].slice(0, -MAX_CACHED_INDEXES)) indexes.delete(runId);
  return index;
}

/** Takes only the fields that it knows: a retriever's own may not be JSON, or not meant for a model. */
function bounded({ source, text, title, line, endLine }: Passage): Passage {
  if (typeof source !== 'string' || typeof text !== 'string')
    throw new TypeError('Each passage from a retriever needs "source" and "text", both strings.');
  return {
    source: clip(source, 500),
    text: clip(text, MAX_PASSAGE_LENGTH),
    ...(title && { title: clip(title, 200) }),
    ...(line && { line, endLine: endLine ?? line }),
  };
}
