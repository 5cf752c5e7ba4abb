import type { Comparison } from './observe.js';

const SHOWN_VALUES = 8;

/** One varied request and what came of it, masked. */
export interface Trial extends Comparison {
  /** Such as `query parameter id`. */
  readonly part: string;
  readonly value: string;
  readonly status: number;
  readonly outcome: string;
  /** The request as it went out. */
  readonly sent: string;
}

/** Trials that went alike. The first stands for all. */
export interface Group extends Trial {
  readonly values: string;
  readonly count: number;
  /** Where the trials that `values` shows are in the list. */
  readonly places: readonly number[];
}

/** Problems first, then what differed, then the rest. */
export function groupsOf(trials: readonly Trial[]): Group[] {
  const byKind = new Map<string, Trial[]>();
  for (const trial of trials) {
    const { part, status, problem, differences, excerpt, value } = trial;
    // Bodies that only echo the value are one kind.
    const gist = excerpt.replaceAll(value.replace(/^"|"$/g, ''), '').replace(/\d+/g, '');
    const key = JSON.stringify([
      part,
      status,
      problem.replace(/\d+/g, ''),
      differences,
      gist,
      trial.outcome.replace(/\d+ bytes/, ''),
    ]);
    const alike = byKind.get(key) ?? [];
    alike.push(trial);
    byKind.set(key, alike);
  }
  return [...byKind.values()]
    .map((alike): Group => {
      const shown = alike.slice(0, SHOWN_VALUES).map(({ value }) => value);
      const more = alike.length > shown.length ? ` and ${alike.length - shown.length} more` : '';
      return {
        ...(alike[0] as Trial),
        values: shown.join(', ') + more,
        count: alike.length,
        places: alike.slice(0, SHOWN_VALUES).map((trial) => trials.indexOf(trial)),
      };
    })
    .sort((a, b) => rankOf(a) - rankOf(b));
}

function rankOf({ problem, differences }: Trial): number {
  if (problem) return 0;
  if (differences.length === 0) return 3;
  return differences.join() === 'body' ? 2 : 1;
}

/** At most `limit` groups, a line or two each. With the first trial's number, each value's is given. */
export function describeTrials(trials: readonly Trial[], limit: number, firstId?: number): string {
  const groups = groupsOf(trials);
  const lines = groups.slice(0, limit).map(({ part, values, outcome, problem, differences, excerpt, places }) => {
    const ids = firstId === undefined ? '' : ` (${places.map((place) => `#${firstId + place}`).join(', ')})`;
    const found =
      differences.length === 0 ? 'same as the baseline' : `${outcome}; differs in ${differences.join(', ')}`;
    return `${part} = ${values} → ${problem && `PROBLEM, ${problem}: `}${found}${ids}${excerpt && `\n  ${excerpt}`}`;
  });
  const left = groups.slice(limit).reduce((total, { count }) => total + count, 0);
  return [...lines, ...(left > 0 ? [`(${left} more are not shown.)`] : [])].join('\n');
}
