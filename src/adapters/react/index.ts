export type { LoopState } from './loop-state.js';
export { type LoopControls, type UseLoop, type UseLoopOptions, useLoop } from './use-loop.js';
