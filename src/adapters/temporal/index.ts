export {
  createTemporalRuntime,
  type TemporalRunOptions,
  type TemporalRuntime,
  type TemporalRuntimeOptions,
} from './client.js';
export type { TemporalClient } from './connection.js';
export type { RootRun } from './protocol.js';
export type { TemporalRun } from './run.js';
export { type LoopWorker, type LoopWorkerOptions, loopWorker } from './worker.js';
