export type { ClientTool, ClientTools } from '../../serve/client-tools.js';
export type { SendOptions, ThreadError, ThreadOptions, ThreadState } from '../../serve/thread-client.js';
export type { LoopState } from './loop-state.js';
export { type LoopControls, type UseLoop, type UseLoopOptions, useLoop } from './use-loop.js';
export { type ThreadControls, type UseThread, useThread } from './use-thread.js';
