import { render, type TemplateScope } from 'loopchart';
import { progress } from '../../prompts/report-generating.generated.js';
import { pageOf } from '../shared/folder/page.js';
import type { Drafting } from './setup.js';

const MAX_LINES = 60;
const MAX_LENGTH = 3_000;

/** The outline and one page, so that the prompt doesn't grow with the report. */
export function showWindow({ vars: { sections, window }, iteration, maxIterations }: TemplateScope<Drafting>): string {
  const shown = sections[window.section];
  const lines = shown?.body.split('\n') ?? [];
  const page = pageOf(lines, window.line, MAX_LINES, MAX_LENGTH);
  return render(progress, {
    iteration,
    maxIterations,
    sections,
    heading: shown?.heading ?? '',
    text: page.join('\n'),
    from: window.line,
    to: window.line + page.length - 1,
    total: lines.length,
  });
}
