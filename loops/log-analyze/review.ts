import type { Candidate, Severity } from './scan/candidate.js';
import type { Digest } from './scan/scan.js';

export type Anomaly = {
  readonly type: string;
  readonly severity: Severity;
  /** Word for word from the log. */
  readonly evidence: string;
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
};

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

/**
 * The candidate that a finding confirms. A model often leaves the id out or gets it wrong, so the finding must quote
 * one of the candidate's lines or name its source, unless id and type both agree.
 */
export function candidateBehind(finding: Omit<Anomaly, 'count'>, review: Review): Candidate | undefined {
  const addresses = new Set(finding.evidence.match(/[\w.:-]+/g));
  const score = ({ id, type, line, lines, source }: Candidate): number =>
    (line === finding.line || lines.includes(finding.line) ? 2 : 0) +
    (id === finding.candidate ? 1.5 : 0) +
    (type === finding.type ? 1 : 0) +
    (source && addresses.has(source) ? 1 : 0);
  return candidatesOf(review)
    .filter((candidate) => score(candidate) >= 2)
    .sort((a, b) => score(b) - score(a))[0];
}

export function unknownCandidate(id: string, review: Review): string | undefined {
  const ids = candidatesOf(review).map((candidate) => candidate.id);
  return ids.includes(id) ? undefined : `There is no candidate ${id}. The candidates are: ${ids.join(', ') || 'none'}.`;
}
