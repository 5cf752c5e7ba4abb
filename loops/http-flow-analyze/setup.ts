import { setupLoop } from 'loopchart';
import type { Overview } from './overview.js';

/** All of it is masked. */
export interface Analysis {
  readonly question: string;
  readonly overview: Overview | null;
  readonly findings: readonly string[];
  /** The flows that were read or matched, the latest last. */
  readonly evidence: readonly { readonly id: number; readonly line: string; readonly excerpt: string }[];
}

export const { defineAction, defineLoop } = setupLoop<{ vars: Analysis }>();
