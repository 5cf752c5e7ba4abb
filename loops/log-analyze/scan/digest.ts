import type { Level } from '../read/level.js';
import type { Candidate } from './candidate.js';

export type Pattern = {
  readonly pattern: string;
  readonly count: number;
  readonly file?: string;
  readonly line: number;
};

/** How much of a log the rules could judge, and what stands out in the rest. */
export type Reading = {
  readonly files: readonly { readonly name: string; readonly lines: number; readonly error?: string }[];
  readonly records: number;
  readonly withTime: number;
  readonly withLevel: number;
  readonly withStatus: number;
  /** Records with no level or status, which no rule knew either. */
  readonly unrated: number;
  /** How many templates those have. */
  readonly templates: number;
  /** The templates that came in a burst, and the rarest, each by an example. */
  readonly unusual: readonly (Pattern & { readonly burst?: string })[];
};

export const HOW_LOGINS_COUNT =
  'An attempt counts once, however many lines tell of it, and a line that says "repeated 5 times" counts as 5.';

export type LoginTotals = {
  readonly failed: number;
  readonly accepted: number;
  /** The accepted logins of a few sources: first those that also failed, then the rarest. */
  readonly examples?: readonly {
    readonly source: string;
    readonly count: number;
    readonly failed: number;
    readonly evidence: string;
    readonly file?: string;
    readonly line: number;
  }[];
};

/** What a pass over the logs found, with its secrets masked. Its size doesn't grow with theirs. */
export type Digest = {
  readonly name: string;
  readonly lines: number;
  /** Without the white space around each line. */
  readonly characters: number;
  /** A run that was stored by version 0.1 has none. */
  readonly reading?: Reading;
  readonly span: { readonly from: string; readonly to: string } | null;
  readonly levels: readonly { readonly level: Level; readonly count: number }[];
  readonly logins: LoginTotals;
  readonly sources: readonly { readonly source: string; readonly count: number }[];
  /** The most common. */
  readonly patterns: readonly Pattern[];
  /** False when there were too many patterns or sources to keep them all: their counts are then lower bounds. */
  readonly exact: boolean;
  /** The most severe first. */
  readonly candidates: readonly Candidate[];
};
