import type { LoopCtx } from 'loopchart';
import { codeBlock, codeSpan, inertMarkdown } from '../shared/markdown.js';
import { paragraphs } from '../shared/wording.js';
import { harOf } from './capture.js';
import type { Analysis } from './setup.js';

/** A summary, which must be inert already, and what it can't have covered. */
export function report(summary: string, ctx: LoopCtx<Analysis>): string {
  const unread = ctx.attachments.filter((file) => file !== harOf(ctx)).map(({ name }) => codeSpan(name));
  const cut = ctx.vars.overview?.cut;
  return paragraphs(
    summary.trim(),
    unread.length > 0 && `> Only one file was analyzed. Not read: ${unread.join(', ')}.`,
    cut && `> ${cut}`,
  );
}

/** What the run found and looked at. */
export function appendix({ vars: { findings, evidence, overview } }: LoopCtx<Analysis>): string {
  const examined = evidence
    .toSorted((a, b) => a.id - b.id)
    .map(({ line, excerpt }) => (excerpt ? `${line}\n  ${excerpt}` : line));
  return [
    findings.length > 0 &&
      `## Findings\n\n${findings.map((text) => `- ${inertMarkdown(text.replace(/\s+/g, ' '))}`).join('\n')}`,
    examined.length > 0 && `## Flows examined\n\n${codeBlock(examined.join('\n'))}`,
    overview?.failures.length && `## Failed requests\n\n${codeBlock(overview.failures.join('\n'))}`,
    overview &&
      `## The capture\n\n${[
        `- Flows: ${overview.flows}, of which ${overview.failed} failed`,
        `- Hosts: ${overview.hosts.map(codeSpan).join(', ')}`,
        `- Statuses: ${overview.statuses.join(', ')}`,
        '- Cookies and credentials are masked',
      ].join('\n')}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}
