import type { AnyLoop } from '../../src/define/context.js';
import { chartOf, loopChart } from '../../src/run/chart-of.js';

/** A loop's chart, or else the one with every built-in guard, as the JSON text of an XState config, which Stately's editor imports. Functions are left out. */
export function chartAsJson(loop?: AnyLoop<unknown, unknown, unknown>): string {
  return `${JSON.stringify((loop ? chartOf(loop) : loopChart).config, null, 2)}\n`;
}
