import type { LoopCtx } from 'loopchart';
import { codeBlock, codeCell, codeSpan, inertMarkdown, inertText } from '../shared/markdown.js';
import { counted, figure, sentences } from '../shared/wording.js';
import { kindOf } from './kinds.js';
import { type Anomaly, candidatesOf, openCandidates, type Review, sourceOf } from './review.js';
import { bySeverity } from './scan/candidate.js';
import type { Digest } from './scan/scan.js';

const SHOWN_PATTERNS = 8;

/** A summary, which must be inert already, and then all that a model must not be able to leave out. */
export function report(summary: string, ctx: LoopCtx<Review>): string {
  const { vars } = ctx;
  return [
    summary.trim(),
    ...notices(ctx),
    ...section(
      'Findings',
      vars.anomalies
        .toSorted(bySeverity)
        .flatMap((anomaly, index) => finding(anomaly, index + 1, sourceOf(anomaly, vars))),
    ),
    ...section('Candidates not reviewed', unreviewed(vars)),
    ...section('Candidates dismissed', dismissed(vars)),
    ...section('The log', vars.digest ? overview(vars.digest) : []),
  ].join('\n\n');
}

function section(title: string, blocks: readonly string[]): string[] {
  return blocks.some(Boolean) ? [`## ${title}`, ...blocks.filter(Boolean)] : [];
}

function notices({ offline, attachments }: LoopCtx<Review>): string[] {
  const [first, ...others] = attachments.map(({ name }) => codeSpan(name));
  return [
    offline && '> No LLM was used: fixed rules made this report, and they answer no questions about the log.',
    others.length > 0 && `> Only ${first} was analyzed. Not read: ${others.join(', ')}.`,
  ].filter((notice) => notice !== false);
}

function finding(
  { type, severity, evidence, line, count, explanation }: Anomaly,
  position: number,
  source: string | undefined,
): string[] {
  return [
    `### ${position}. ${inertText(kindOf(type).title)}${source ? ` from ${inertText(source)}` : ''} (${severity})`,
    inertMarkdown(explanation),
    `Line ${line}${count > 1 ? `, one of ${figure(count)} occurrences` : ''}:`,
    codeBlock(evidence),
  ];
}

function unreviewed(review: Review): string[] {
  return openCandidates(review).flatMap(({ id, type, severity, line, detail, evidence }) => [
    `**${id}. ${kindOf(type).title} (${severity}, by rule).** ${inertMarkdown(detail)} Line ${line}:`,
    codeBlock(evidence),
  ]);
}

/** Listed, since text in a log can talk a model into dismissing it. */
function dismissed(review: Review): string[] {
  const items = candidatesOf(review).flatMap(({ id, type, line }) => {
    const reason = review.dismissed.find(({ candidate }) => candidate === id)?.reason;
    return reason === undefined ? [] : `- ${kindOf(type).title} at line ${line}: ${inertText(reason)}`;
  });
  return [items.join('\n')];
}

function overview({ lines, span, levels, logins, sources, patterns, exact }: Digest): string[] {
  const facts = [
    `${counted(lines, 'line')}${span ? `, from ${span.from} to ${span.to}` : ''}`,
    levels.length > 0 && `Levels: ${levels.map(({ level, count }) => `${figure(count)} ${level}`).join(', ')}`,
    logins.failed > 0 && `Login lines: ${figure(logins.failed)} failed, ${figure(logins.accepted)} accepted`,
    sources.length > 0 &&
      `Busiest sources: ${sources.map(({ source, count }) => `${codeSpan(source)} (${figure(count)})`).join(', ')}`,
  ];
  const rows = patterns
    .slice(0, SHOWN_PATTERNS)
    .map(({ pattern, count }) => `| ${figure(count)} | ${codeCell(pattern)} |`);
  return [
    facts.flatMap((fact) => (fact ? `- ${fact}` : [])).join('\n'),
    rows.length > 0 ? ['| Lines | Most common patterns |', '|--:|---|', ...rows].join('\n') : '',
    sentences(!exact && 'The log has too many patterns or sources to track them all, so their counts may be low.'),
  ];
}
