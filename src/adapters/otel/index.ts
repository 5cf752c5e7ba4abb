export { type TraceOptions, traceEvents, traceRuns } from './trace.js';
