import { codeSpan, inertText } from '../shared/markdown.js';
import { bySeverity, SEVERITIES } from '../shared/severity.js';
import { counted, figure, sentences } from '../shared/wording.js';
import { kindOf } from './kinds.js';
import { openCandidates, type Review, sourceOf } from './review.js';
import type { Digest } from './scan/digest.js';

/** The opening of a report, from the findings alone. */
export function plainSummary(review: Review, { finished }: { readonly finished: boolean }): string {
  const findings = review.anomalies.toSorted(bySeverity);
  const open = openCandidates(review).length;
  const bySeverityCount = SEVERITIES.flatMap((severity) => {
    const { length } = findings.filter((finding) => finding.severity === severity);
    return length > 0 ? `${length} ${severity}` : [];
  });
  const serious = findings.filter(({ severity }) => severity !== 'low');
  const steps = [...new Set((serious.length > 0 ? serious : findings).map(({ type }) => type))].map((type) => {
    const { title, advice = 'See the finding below.' } = kindOf(type);
    const sources = new Set(findings.flatMap((finding) => (finding.type === type && sourceOf(finding, review)) || []));
    const from = sources.size > 0 ? ` from ${[...sources].map(inertText).join(', ')}` : '';
    return `- **${inertText(title)}**${from}. ${advice}`;
  });
  const lines = counted(review.digest?.lines ?? 0, 'line');

  const verdict = sentences(
    findings.length > 0 && `**${counted(findings.length, 'finding')}** in ${lines}: ${bySeverityCount.join(', ')}.`,
    findings.length === 0 &&
      (finished && open === 0
        ? nothingFound(review.digest, lines)
        : 'The analysis stopped before it recorded a finding, so it says nothing about the health of this log.'),
    open > 0 && `${counted(open, 'candidate')} from the scan ${open === 1 ? 'was' : 'were'} not reviewed.`,
  );
  const parts = [`# Log analysis of ${codeSpan(review.digest?.name ?? 'the log')}`, verdict];
  return [...parts, ...(steps.length > 0 ? ['## What to do', steps.join('\n')] : [])].join('\n\n');
}

/** Whether the rules could judge every record of every file. */
export function wasAllRated(digest: Digest | null): boolean {
  const { unrated = 0, files = [] } = digest?.reading ?? {};
  return unrated === 0 && !files.some(({ error }) => error);
}

function nothingFound(digest: Digest | null, lines: string): string {
  if (wasAllRated(digest)) return `No attacks, password guessing or errors stand out in ${lines}.`;
  const { unrated = 0, records = 0 } = digest?.reading ?? {};
  const part =
    unrated > 0
      ? `${unrated < records ? `${figure(unrated)} of ` : ''}its ${counted(records, 'record')}`
      : 'a file that was not read';
  return `**No verdict.** No rule matched this log, but the rules could not judge ${part}. See below.`;
}
