/** A piece of a document that a `Retriever` found. */
export type Passage = {
  /** A path, an address or any other name by which a reader can find the document. */
  source: string;
  /** The passage's text. It is cut at 2,000 characters. */
  text: string;
  /** A title to show beside the source. */
  title?: string;
  /** The number of the line in the document at which `text` starts. */
  line?: number;
  /** The number of the line at which `text` ends. */
  endLine?: number;
};

/**
 * Searches your documents for the shipped loops' `search_knowledge` action. Pass your own as `deps.retriever`.
 *
 * The default one ranks the run's Markdown and plain-text files by BM25. It builds its index anew for each run, from up
 * to 10 million characters.
 */
export interface Retriever {
  /** Returns up to `limit` passages that match the query, the best first. */
  search(
    query: string,
    options: { limit: number; signal: AbortSignal },
  ): Promise<readonly Passage[]> | readonly Passage[];
}

export function retrieverIn(deps: unknown): Retriever | undefined {
  return (deps as { retriever?: Retriever } | undefined)?.retriever;
}
