// How ids are written in a database, and how a damaged run is listed.
import { toFailure } from '../define/json/failure.js';
import type { RunSummary } from '../store/store.js';

/** A column of text can't hold a lone surrogate or a NUL, so an id is escaped as in JSON. */
export function escapeText(id: string): string {
  return JSON.stringify(id).slice(1, -1);
}

/** Turns an escaped text back into the original. A damaged text is returned unchanged. */
export function unescapeText(text: string): string {
  try {
    return JSON.parse(`"${text}"`);
  } catch {
    return text;
  }
}

/**
 * Builds the summary that a list shows for a damaged run, so that the list still works, and the run can be found and
 * removed.
 */
export function damagedSummary(id: string, thrown: unknown): RunSummary {
  const unknown = { loop: '', input: '', iterations: 0, startedAt: 0, updatedAt: 0 };
  return { id, ...unknown, status: 'failed', reason: 'store_error', damage: toFailure(thrown).message };
}
