import { snippet } from '../shared/http/message.js';
import type { Capture } from './capture.js';
import { MAX_STRING } from './entries.js';
import { type Flow, hasFailed, lineOf } from './flow.js';

const SHOWN = { tallies: 8, failures: 10, slowest: 3, all: 20 };

export interface Overview {
  readonly flows: number;
  readonly failed: number;
  /** Each like `200 (31)`, the most common first. */
  readonly hosts: readonly string[];
  readonly statuses: readonly string[];
  /** One for each endpoint and status, server errors first. */
  readonly failures: readonly string[];
  readonly slowest: readonly string[];
  /** Every flow, if there are few. */
  readonly all: readonly string[];
  /** Names the flows whose bodies were not read whole, if there are any. */
  readonly cut?: string;
}

export function overviewOf({ flows, cut }: Capture): Overview {
  const failed = flows.filter(hasFailed);
  const failures = groups(failed, ({ method, url, status }) => `${method} ${url.replace(/[?#].*/s, '')} ${status}`)
    .sort((a, b) => Number(b.first.status >= 500) - Number(a.first.status >= 500))
    .slice(0, SHOWN.failures)
    .map(({ first, count }) => `${lineOf(first)}${count > 1 ? ` (and ${count - 1} more like it)` : ''}`);
  return {
    flows: flows.length,
    failed: failed.length,
    hosts: tally(flows, ({ url }) => snippet(/^[^/]*\/\/(?:[^/?#]*@)?([^/?#]+)/.exec(url)?.[1] ?? 'none', 80)),
    statuses: tally(flows, ({ status }) => String(status || 'no response')),
    failures,
    slowest: flows
      .toSorted((a, b) => b.ms - a.ms)
      .slice(0, SHOWN.slowest)
      .map(lineOf),
    all: flows.length <= SHOWN.all ? flows.map(lineOf) : [],
    ...(cut.length > 0 && {
      cut: `Only the first ${MAX_STRING / 1e6} MB of a body were read, in #${cut.join(', #')}.`,
    }),
  };
}

function tally(flows: readonly Flow[], keyOf: (flow: Flow) => string): string[] {
  const all = groups(flows, keyOf).sort((a, b) => b.count - a.count);
  const shown = all.slice(0, SHOWN.tallies).map(({ key, count }) => `${key} (${count})`);
  return all.length > shown.length ? [...shown, `${all.length - shown.length} others`] : shown;
}

function groups(flows: readonly Flow[], keyOf: (flow: Flow) => string): { key: string; first: Flow; count: number }[] {
  const byKey = new Map<string, { key: string; first: Flow; count: number }>();
  for (const flow of flows) {
    const key = keyOf(flow);
    const group = byKey.get(key) ?? { key, first: flow, count: 0 };
    group.count++;
    byKey.set(key, group);
  }
  return [...byKey.values()];
}
