import { loopChart } from '../../src/run/chart-of.js';

/** The loop's chart as the JSON text of an XState config, which Stately's editor imports. Functions are left out. */
export function chartAsJson(): string {
  return `${JSON.stringify(loopChart.config, null, 2)}\n`;
}
