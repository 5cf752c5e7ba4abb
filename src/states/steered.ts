import type { LoopEvent } from '../../machines/loop/events.js';

/** The user has spoken since the model last did, so its answer waits for one more turn. */
export async function steered(): Promise<LoopEvent> {
  return { type: 'answer.withdrawn' };
}
