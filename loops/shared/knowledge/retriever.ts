export type Passage = {
  /** A path, an address or any other name by which a reader can find the document. */
  source: string;
  text: string;
  title?: string;
  /** The first line of `text` in the document. */
  line?: number;
  endLine?: number;
};

/** Where knowledge comes from. Give your own as `deps.retriever`; the default searches the run's files. */
export interface Retriever {
  /** The best first. */
  search(
    query: string,
    options: { limit: number; signal: AbortSignal },
  ): Promise<readonly Passage[]> | readonly Passage[];
}

export function retrieverIn(deps: unknown): Retriever | undefined {
  return (deps as { retriever?: Retriever } | undefined)?.retriever;
}
