import { bySeverity, type Severity } from '../shared/severity.js';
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
  /** A hash that is the same for bodies that differ only in repeating the value. Version 0.1 stored none. */
  readonly likeness?: string;
  /** The model, and not a rule, called it a problem. */
  readonly isMarked?: boolean;
}

/** Trials that went alike. Its `outcome` and `excerpt` hold for all of them, and its `sent` is the first one's. */
export interface Group extends Trial {
  readonly severity: Severity;
  readonly values: string;
  readonly count: number;
  /** Where the trials that `values` shows are in the list. */
  readonly places: readonly number[];
}

const SIZE = /\d+(?= bytes)/;

function responseKey({ part, problem, severity, differences, outcome, likeness, excerpt }: Trial): unknown {
  const isAsBaseline = differences.length === 0;
  return [part, problem, severity, differences, isAsBaseline || [outcome.replace(SIZE, ''), likeness ?? excerpt]];
}

/** The worst problems first, then what differed, then the rest. */
export function groupsOf(trials: readonly Trial[], keyOf: (trial: Trial) => unknown = responseKey): Group[] {
  const byKind = new Map<string, Trial[]>();
  for (const trial of trials) {
    const key = JSON.stringify(keyOf(trial));
    byKind.set(key, [...(byKind.get(key) ?? []), trial]);
  }
  return [...byKind.values()]
    .map((alike): Group => {
      const first = alike[0] as Trial;
      const shown = alike.slice(0, SHOWN_VALUES);
      const more = alike.length > shown.length ? ` and ${alike.length - shown.length} more` : '';
      const sizes = alike.map(({ outcome }) => Number(SIZE.exec(outcome)?.[0]));
      const isVaried = alike.some(({ excerpt }) => excerpt !== first.excerpt);
      return {
        ...first,
        severity: first.severity ?? 'medium',
        outcome: first.outcome.replace(SIZE, [...new Set([Math.min(...sizes), Math.max(...sizes)])].join(' to ')),
        excerpt: isVaried
          ? `For ${first.value}, and the same for the others but for ids, times and the value itself: ${first.excerpt}`
          : first.excerpt,
        values: shown.map(({ value }) => value).join(', ') + more,
        count: alike.length,
        places: shown.map((trial) => trials.indexOf(trial)),
      };
    })
    .sort((a, b) => rankOf(a) - rankOf(b) || bySeverity(a, b) || Number(b.isMarked ?? 0) - Number(a.isMarked ?? 0));
}

/** `body` with a mark wherever it repeats the value as a word of its own. */
export function withoutEcho(body: string, value: unknown): string {
  const text = typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
  const forms = new Set([text, JSON.stringify(text).slice(1, -1)]);
  return [...forms]
    .filter(Boolean)
    .reduce(
      (marked, form) =>
        marked.replaceAll(form, (_, at: number) =>
          /[\w-]/.test(marked.charAt(at - 1)) || /^\.?\w/.test(marked.slice(at + form.length, at + form.length + 2))
            ? form
            : '\0',
        ),
      body,
    );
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
