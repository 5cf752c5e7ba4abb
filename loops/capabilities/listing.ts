import type { Capability } from './catalogue.js';

const lineOf = ({ name, kind, summary }: Capability): string => `- ${name} (${kind}): ${summary}`;

export function listOf(entries: readonly Capability[]): string {
  return entries.map(lineOf).join('\n');
}

/** In order, in groups whose lists take up to `maxChars` each. */
export function chunksOf(entries: readonly Capability[], maxChars: number): Capability[][] {
  const chunks: Capability[][] = [];
  let room = 0;
  for (const entry of entries) {
    const chars = lineOf(entry).length + 1;
    if (chars > room) {
      chunks.push([]);
      room = maxChars;
    }
    chunks.at(-1)?.push(entry);
    room -= chars;
  }
  return chunks;
}

export function firstChunkOf(entries: readonly Capability[], maxChars: number): Capability[] {
  return chunksOf(entries, maxChars)[0] ?? [];
}
