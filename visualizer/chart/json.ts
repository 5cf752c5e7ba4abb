import type { AnyLoop } from '../../src/define/context.js';
import { chartOf, loopChart } from '../../src/run/chart-of.js';

/**
 * Returns a loop's chart as the JSON text of an XState config, which Stately's editor can import. Functions are left
 * out. With no loop, it returns the chart that has every built-in guard.
 */
export function chartAsJson(loop?: AnyLoop<unknown, unknown, unknown>): string {
  return `${JSON.stringify((loop ? chartOf(loop) : loopChart).config, null, 2)}\n`;
}
