import { chartFor, type LoopChart } from '../../machines/loop/chart.js';
import type { AnyLoop } from '../define/context.js';
import { type AnyGuard, guardSpecsOf } from '../define/guard.js';
import { defineLoop, loopSpecOf } from '../define/loop.js';
import { lineupOf } from '../states/guards/lineup.js';

/** This loop's machine, with a state for each of its guards, and for each of a runtime's `guards` if they are given. */
export function chartOf(
  loop: AnyLoop<unknown, unknown, unknown>,
  { guards }: { readonly guards?: readonly AnyGuard[] } = {},
): LoopChart {
  return chartFor(lineupOf([loopSpecOf(loop)], guardSpecsOf(guards, 'chartOf')).map(({ ref }) => ref));
}

/** The chart with every built-in guard. */
export const loopChart: LoopChart = /* @__PURE__ */ (() =>
  chartOf(defineLoop({ name: 'loop', instruction: '', perception: true })))();
