// An old result can leave the prompt and stay in the history, from where the model can have it shown again.
import type { History, Note, Turn } from '../../../machines/history.js';
import { RECALL_ACTION } from '../../define/reserved-names.js';

/** A shorter result isn't cleared, since the line that replaces it would save little or nothing. */
export const MIN_CLEARED_CHARS = 200;

export function notesOfCall({ notes }: Turn, call: number): Note[] {
  return notes.filter((note) => 'call' in note && note.call === call);
}

/** The line that stands in the place of a cleared result. */
export function writeClearedLine(turn: Turn, call: number): string {
  return `[Cleared: the result of ${turn.calls[call]?.action}. ${RECALL_ACTION} "${resultId(turn, call)}" shows it.]`;
}

export function findResult(history: History, id: string): Note[] | undefined {
  for (const turn of history) {
    const call = turn.calls.findIndex((_, index) => resultId(turn, index) === id.trim());
    if (call >= 0) return notesOfCall(turn, call);
  }
  return undefined;
}

function resultId({ iteration, calls }: Turn, call: number): string {
  return calls.length > 1 ? `${iteration}-${call + 1}` : `${iteration}`;
}
