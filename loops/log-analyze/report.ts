import type { LoopCtx } from 'loopchart';
import { codeBlock, codeCell, codeSpan, inertMarkdown, inertText } from '../shared/markdown.js';
import { bySeverity } from '../shared/severity.js';
import { counted, figure, sentences } from '../shared/wording.js';
import { kindOf } from './kinds.js';
import { type Anomaly, candidatesOf, keyOf, pendingCandidates, type Review, sourceOf } from './review.js';
import { type Digest, HOW_LOGINS_COUNT } from './scan/digest.js';

const SHOWN_PATTERNS = 8;

/**
 * A summary, which must be inert already, and then all that a model must not be able to leave out. A follow-up adds
 * only what is new.
 */
export function report(summary: string, ctx: LoopCtx<Review>): string {
  const { vars } = ctx;
  return [
    summary.trim(),
    ...(ctx.offline
      ? ['> No LLM was used: fixed rules made this report, and they answer no questions about the log.']
      : []),
    ...results(vars),
    ...(vars.reported ? [] : coverage(ctx)),
  ].join('\n\n');
}

/** For the saved report alone, which is whole after a follow-up too. */
export function appendix(ctx: LoopCtx<Review>): string {
  const { vars } = ctx;
  return [
    ...(vars.reported ? ['# The whole review', ...results({ ...vars, reported: null }), ...coverage(ctx)] : []),
    ...section('The log', vars.digest ? overview(vars.digest) : []),
  ].join('\n\n');
}

function results(review: Review): string[] {
  const { anomalies, reported } = review;
  const findings = anomalies.filter((anomaly) => !reported?.findings.includes(keyOf(anomaly))).sort(bySeverity);
  return [
    ...section(
      reported ? 'New findings' : 'Findings',
      findings.flatMap((anomaly, index) => finding(anomaly, index + 1, sourceOf(anomaly, review))),
    ),
    ...section('Candidates not reviewed', unreviewed(review)),
    ...section('Candidates dismissed', dismissed(review)),
  ];
}

function coverage(ctx: LoopCtx<Review>): string[] {
  return section('What was read', ctx.vars.digest ? whatWasRead(ctx.vars.digest, ctx) : []);
}

function section(title: string, blocks: readonly string[]): string[] {
  return blocks.some(Boolean) ? [`## ${title}`, ...blocks.filter(Boolean)] : [];
}

function placeOf({ file, line }: { readonly file?: string; readonly line: number }): string {
  return `${line}${file ? ` of ${codeSpan(file)}` : ''}`;
}

function whatWasRead({ lines, span, reading, logins }: Digest, { attachments }: LoopCtx): string[] {
  const when = span ? `, from ${span.from} to ${span.to}` : '';
  if (!reading) return [`${counted(lines, 'line')}${attachments.length > 1 ? ' of the first file alone' : ''}${when}.`];
  const { files, records, withTime, withLevel, withStatus, unrated, templates, unusual } = reading;
  const rows = unusual.map(
    ({ pattern, count, burst, ...place }) =>
      `- ${codeSpan(pattern)}: ${count > 1 ? `${figure(count)} like it, first` : 'once,'} at line ${placeOf(place)}${burst ? `. A burst of ${burst}` : ''}.`,
  );
  return [
    sentences(
      `${counted(records, 'record')}${files.length > 1 ? ` in ${files.length} files` : ''}${when}.`,
      `${figure(withTime)} had a time, ${figure(withLevel)} a level and ${figure(withStatus)} a status.`,
      logins.failed > 0 &&
        `Logins: ${figure(logins.failed)} failed, ${figure(logins.accepted)} accepted. ${HOW_LOGINS_COUNT}`,
    ),
    ...files.flatMap(({ name, lines, error }) =>
      error ? `**${codeSpan(name)} was not read${lines > 0 ? ` past line ${lines}` : ''}:** ${inertText(error)}` : [],
    ),
    sentences(
      unrated > 0 && `The rules could not judge ${counted(unrated, 'record')}, of ${counted(templates, 'kind')}.`,
      unusual.length < templates && 'These are the bursts among them, and the rarest:',
    ),
    rows.join('\n'),
  ];
}

function finding(
  { type, severity, evidence, count, explanation, ...place }: Anomaly,
  position: number,
  source: string | undefined,
): string[] {
  return [
    `### ${position}. ${inertText(kindOf(type).title)}${source ? ` from ${inertText(source)}` : ''} (${severity})`,
    inertMarkdown(explanation),
    `Line ${placeOf(place)}${count > 1 ? `, one of ${figure(count)} occurrences` : ''}:`,
    codeBlock(evidence),
  ];
}

function unreviewed(review: Review): string[] {
  return pendingCandidates(review).flatMap(({ id, type, severity, detail, evidence, ...place }) => [
    `**${id}. ${kindOf(type).title} (${severity}, by rule).** ${inertMarkdown(detail)} Line ${placeOf(place)}:`,
    codeBlock(evidence),
  ]);
}

/** Listed, since text in a log can talk a model into dismissing it. */
function dismissed(review: Review): string[] {
  const items = candidatesOf(review).flatMap(({ id, type, ...place }) => {
    const reason = review.dismissed.find(({ candidate }) => candidate === id)?.reason;
    return reason === undefined || review.reported?.dismissed.includes(id)
      ? []
      : `- ${kindOf(type).title} at line ${placeOf(place)}: ${inertText(reason)}`;
  });
  return [items.join('\n')];
}

function overview({ lines, levels, sources, patterns, exact }: Digest): string[] {
  const facts = [
    counted(lines, 'line'),
    levels.length > 0 && `Levels: ${levels.map(({ level, count }) => `${figure(count)} ${level}`).join(', ')}`,
    sources.length > 0 &&
      `Busiest sources: ${sources.map(({ source, count }) => `${codeSpan(source)} (${figure(count)})`).join(', ')}`,
  ];
  const rows = patterns
    .slice(0, SHOWN_PATTERNS)
    .map(({ pattern, count }) => `| ${figure(count)} | ${codeCell(pattern)} |`);
  return [
    facts.flatMap((fact) => (fact ? `- ${fact}` : [])).join('\n'),
    rows.length > 0 ? ['| Records | Most common patterns |', '|--:|---|', ...rows].join('\n') : '',
    sentences(!exact && 'The log has too many patterns or sources to track them all, so their counts may be low.'),
  ];
}
