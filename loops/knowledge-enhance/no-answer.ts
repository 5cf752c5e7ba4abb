import { codeSpan } from '../shared/markdown.js';
import type { Research } from './setup.js';

/** It lists what was tried, so that the reader can judge how much the absence means. */
export function noAnswer({ queries, caveat }: Research, missing = ''): string {
  return [
    `**The sources don't answer this question.** ${missing}`.trim(),
    `Searched for: ${[...new Set(queries)].map(codeSpan).join(', ')}. ${caveat}`.trim(),
  ].join('\n\n');
}
