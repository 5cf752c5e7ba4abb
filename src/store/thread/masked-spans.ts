// A run's export holds the earlier messages as they were stored, and has to mask what the run's model wasn't shown. So
// the run stores where those passages are. It mustn't store their text, which is erased with the run that brought it.
import type { MaskedSpan } from '../../../machines/loop/context.js';
import type { ThreadEntry } from '../../../machines/thread.js';
import { findRemovedSpans } from '../../define/secrets/removed.js';
import { maskFields } from '../../define/secrets/taken.js';

/** All of an entry's words and data, as one text. */
function joinTexts(entry: ThreadEntry): string {
  let joined = '';
  maskFields(entry, (text) => {
    joined += `${text}\n`;
    return text;
  });
  return joined;
}

/** Compares entries with their masked forms, which are in the same order. */
export function findMaskedSpans(entries: readonly ThreadEntry[], masked: readonly ThreadEntry[]): MaskedSpan[] {
  return entries.flatMap((entry, index) => {
    const shown = masked[index] as ThreadEntry;
    const spans = shown === entry ? [] : findRemovedSpans(joinTexts(entry), joinTexts(shown));
    return spans.map(({ start, end }): MaskedSpan => [entry.position, start, end]);
  });
}

/** Gives the text of each entry that has masked spans, as it is stored and as it was shown. */
export function applyMaskedSpans(entries: readonly ThreadEntry[], spans: readonly MaskedSpan[]): [string, string][] {
  const positions = new Set(spans.map(([position]) => position));
  return entries
    .filter(({ position }) => positions.has(position))
    .map((entry) => {
      const text = joinTexts(entry);
      const own = spans.filter(([position]) => position === entry.position);
      const kept = [...own, undefined].map((span, index) => text.slice(own[index - 1]?.[2] ?? 0, span?.[1]));
      return [text, kept.join('[masked]')];
    });
}
