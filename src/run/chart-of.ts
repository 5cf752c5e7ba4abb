import { getChart, type LoopChart } from '../../machines/loop/chart.js';
import type { AnyLoop } from '../define/context.js';
import { type AnyGuard, getGuardSpecs } from '../define/guard.js';
import { defineLoop, getLoopSpec } from '../define/loop.js';
import { lineUpGuards } from '../states/guards/lineup.js';

/**
 * Returns the XState machine that runs this loop, for drawing or inspecting it. It has a state for each of the loop's
 * guards. Pass a runtime's `guards` to include those too.
 */
export function chartOf(
  loop: AnyLoop<unknown, unknown, unknown>,
  { guards }: { readonly guards?: readonly AnyGuard[] } = {},
): LoopChart {
  return getChart(lineUpGuards([getLoopSpec(loop)], getGuardSpecs(guards, 'chartOf')).map(({ ref }) => ref));
}

/** The XState machine of a loop that has every built-in guard, and none of its own. */
export const loopChart: LoopChart = /* @__PURE__ */ (() =>
  chartOf(defineLoop({ name: 'loop', instruction: '', perception: true })))();
