import { inertMarkdown, inertText } from '../shared/markdown.js';
import { plainHeading, type Section } from './sections.js';

const MAX_TITLE_LENGTH = 100;

/** `summary` is inert already. Each section is made so by itself, so that an open code fence ends with it. */
export function assemble(title: string, summary: string, sections: readonly Section[]): string {
  const heading = plainHeading(title);
  return [
    `# ${heading.length > MAX_TITLE_LENGTH ? 'Report' : inertText(heading)}`,
    summary,
    ...sections.map(({ heading, body }) => inertMarkdown(`## ${heading}\n\n${body}`)),
  ]
    .filter(Boolean)
    .join('\n\n');
}
