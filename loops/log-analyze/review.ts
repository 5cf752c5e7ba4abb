import type { Attachment, LoopCtx } from 'loopchart';
import * as v from 'valibot';
import type { Severity } from '../shared/severity.js';
import { logsNamed } from './log.js';
import type { Candidate } from './scan/candidate.js';
import type { Digest } from './scan/digest.js';

/** One finding in `vars.anomalies`. */
export type Anomaly = {
  readonly type: string;
  readonly severity: Severity;
  /** An exact quote from the log, with secrets masked. */
  readonly evidence: string;
  /** The log's name. It is set only if there are several logs. */
  readonly file?: string;
  readonly line: number;
  readonly count: number;
  readonly explanation: string;
  /** The id of the candidate that this confirms. */
  readonly candidate?: string;
};

/** The loop's vars. */
export type Review = {
  /** Null until the scan has ended. */
  readonly digest: Digest | null;
  readonly anomalies: readonly Anomaly[];
  readonly dismissed: readonly { readonly candidate: string; readonly reason: string }[];
  /** Marks the message of the thread with which the model was sent the digest. */
  readonly openedBy: string | null;
  /** In a follow-up, what earlier answers have shown: findings by `keyOf`, and candidates by id. */
  readonly reported: Readonly<Record<'findings' | 'dismissed' | 'open', readonly string[]>> | null;
};

export function keyOf({ type, severity, file = '', line }: Anomaly | Candidate): string {
  return `${type} ${severity} ${file}:${line}`;
}

export function candidatesOf({ digest }: Review): readonly Candidate[] {
  return digest?.candidates ?? [];
}

/** The address behind a finding, where the scan knows it. */
export function sourceOf({ candidate }: Anomaly, review: Review): string | undefined {
  return candidatesOf(review).find(({ id }) => id === candidate)?.source;
}

/** The candidates that were neither recorded nor dismissed. */
export function openCandidates(review: Review): Candidate[] {
  const reviewed = new Set([...review.anomalies, ...review.dismissed].map(({ candidate }) => candidate));
  return candidatesOf(review).filter(({ id }) => !reviewed.has(id));
}

/** The open candidates that this run must review. A follow-up isn't held up by those that the report has listed. */
export function pendingCandidates(review: Review): Candidate[] {
  return openCandidates(review).filter(({ id }) => !review.reported?.open.includes(id));
}

/**
 * The candidate that a finding confirms. A model often leaves the id out or gets it wrong, so the finding must quote
 * one of the candidate's lines or name its source, unless id and type both agree.
 */
export function candidateBehind(finding: Omit<Anomaly, 'count'>, review: Review): Candidate | undefined {
  const addresses = new Set(finding.evidence.match(/[\w.:-]+/g));
  const score = ({ id, type, file, line, lines, source }: Candidate): number =>
    ((!file || file === finding.file) && (line === finding.line || lines.includes(finding.line)) ? 2 : 0) +
    (id === finding.candidate ? 1.5 : 0) +
    (type === finding.type ? 1 : 0) +
    (source && addresses.has(source) ? 1 : 0);
  return candidatesOf(review)
    .filter((candidate) => score(candidate) >= 2)
    .sort((a, b) => score(b) - score(a))[0];
}

export function anomalyOf({ id, type, severity, evidence, file, line, count, detail }: Candidate): Anomaly {
  return { type, severity, evidence, line, ...(file && { file }), count, explanation: detail, candidate: id };
}

/** Small models write "c1" or "1" for C1. */
export const candidateIds = v.pipe(
  v.array(
    v.pipe(
      v.string(),
      v.transform((id) => id.trim().replace(/^(?:candidate )?c?(?=\d)/i, 'C')),
    ),
  ),
  v.nonEmpty(),
  v.description('Such as ["C1", "C2"].'),
);

export function idsProblem(ids: readonly string[], review: Review): string | undefined {
  const known = candidatesOf(review).map(({ id }) => id);
  const unknown = ids.find((id) => !known.includes(id));
  if (unknown === undefined) return undefined;
  return `There is no candidate ${unknown}. The candidates are: ${known.join(', ') || 'none'}.`;
}

export function whatIsLeft(review: Review): string {
  const ids = pendingCandidates(review).map(({ id }) => id);
  return ids.length > 0 ? `Still to confirm or dismiss: ${ids.join(', ')}.` : 'No candidates are left.';
}

/** The logs that `file` means, without those that the scan couldn't read. */
export function readableLogs(file: string | undefined, ctx: LoopCtx<Review>): Attachment[] {
  const files = ctx.vars.digest?.reading?.files ?? [];
  return logsNamed(file, ctx).filter((log) => file || !files.some(({ name, error }) => error && name === log.name));
}
