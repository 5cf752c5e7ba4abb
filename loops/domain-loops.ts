import type { AnyLoop } from 'loopchart';
import { httpFlowAnalyze } from './http-flow-analyze/index.js';
import { logAnalyze } from './log-analyze/index.js';

/** The loops that `default` routes to, by their `usage`. */
// biome-ignore format: a loop to a line
export const domainLoops: readonly AnyLoop[] = [
  logAnalyze,
  httpFlowAnalyze,
];
