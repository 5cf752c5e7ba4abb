import type { LoopEvent } from '../../machines/loop/events.js';

/**
 * Withdraws the answer, because the user has added a message that the model hasn't seen. The run takes one more turn.
 */
export async function steered(): Promise<LoopEvent> {
  return { type: 'answer.withdrawn' };
}
