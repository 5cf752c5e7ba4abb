import type { LoopCtx } from 'loopchart';
import { fileActions } from '../shared/folder/actions/index.js';
import { searchKnowledgeAction } from '../shared/folder/actions/search-knowledge.js';
import { retrieverIn } from '../shared/knowledge/retriever.js';

/** A plan may have no files to go on, so these are offered only once `init` has seen that they are of use. */
export const gatheringActions = fileActions.map((action) => action.with({ onDemand: true }));

export function usableGathering({ deps }: LoopCtx, hasFiles: boolean): string[] {
  if (hasFiles) return fileActions.map((action) => action.name);
  return retrieverIn(deps) ? [searchKnowledgeAction.name] : [];
}

/** What the coming turn goes without: the last one is for concluding. */
export function withheld({ iteration, maxIterations }: LoopCtx): string[] | undefined {
  return iteration + 1 >= maxIterations ? fileActions.map((action) => action.name) : undefined;
}
