import type { Severity } from '../../shared/severity.js';
import type { Occurrences } from './occurrences.js';
import type { Quotes } from './quotes.js';

export type AttackType = 'sql_injection' | 'xss' | 'command_injection' | 'path_traversal' | 'probe';
export type CandidateType =
  | AttackType
  | 'brute_force'
  | 'login_after_failures'
  | 'security_warning'
  | 'fatal'
  | 'error_burst'
  | 'error'
  | 'repeated_warning';

/** Something that the scan's rules noticed, for a model to confirm or dismiss. */
export type Candidate = {
  readonly id: string;
  readonly type: CandidateType;
  readonly severity: Severity;
  readonly count: number;
  /** Word for word from `line`, but for its secrets. */
  readonly evidence: string;
  /** Named where there are several. */
  readonly file?: string;
  readonly line: number;
  /** The first few lines that it covers. */
  readonly lines: readonly number[];
  readonly source?: string;
  readonly detail: string;
};

export type Lead = Omit<Candidate, 'id'>;

export function leadFrom(
  { count, sample, lines }: Occurrences,
  quotes: Quotes,
  rest: Pick<Lead, 'type' | 'severity' | 'detail'> & Partial<Lead>,
): Lead {
  const { source, ...lead } = { count, ...quotes.evidenceOf(sample), lines, ...rest };
  return source ? { ...lead, source } : lead;
}

export function totalOf(items: readonly { readonly count: number }[]): number {
  return items.reduce((sum, { count }) => sum + count, 0);
}
