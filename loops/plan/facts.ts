import { linesOf } from '../shared/folder/files.js';

const MAX_FACTS_LENGTH = 12_000;

/** A fact a line, each kept once. */
export function addFacts(facts: readonly string[], text: string): string[] {
  const added = linesOf(text).map((line) => line.replace(/^\s*[-*•]\s+/, '').trim());
  return [...new Set([...facts, ...added])].filter(Boolean);
}

export function factsProblem(facts: readonly string[], text: string): string | undefined {
  const excess = addFacts(facts, text).join('').length - MAX_FACTS_LENGTH;
  return excess > 0
    ? `That is ${excess} characters more than the facts have room for. Shorten it, or use finish.`
    : undefined;
}
