import type { AnyLoop } from 'loopchart';
import { httpFlowAnalyze } from './http-flow-analyze/index.js';
import { httpFuzztest } from './http-fuzztest/index.js';
import { knowledgeEnhance } from './knowledge-enhance/index.js';
import { logAnalyze } from './log-analyze/index.js';
import { plan } from './plan/index.js';
import { reportGenerating } from './report-generating/index.js';
import { smartQa } from './smart-qa/index.js';
import { writeCode } from './write-code/index.js';

/** The eight shipped loops that `default` chooses from, unless you give it other `loops`. */
// biome-ignore format: a loop to a line
export const domainLoops: readonly AnyLoop[] = [
  logAnalyze,
  httpFlowAnalyze,
  smartQa,
  knowledgeEnhance,
  plan,
  reportGenerating,
  writeCode,
  httpFuzztest,
];
