// Sends an app's event to a flow, in the same way for a run in this process, a stored run and one on Temporal.
import type { FlowEvent } from '../../machines/flow.js';
import { DefinitionError } from '../define/checks.js';
import { checkFlowEvent } from '../define/flow/check-flow.js';
import type { LoopSpec } from '../define/loop.js';
import { sendToThread } from '../store/thread/flow-entries.js';
import type { ThreadStore } from '../store/thread/view.js';

/** Throws unless the loop has a flow, and this is an event. */
export function checkSentEvent(loop: LoopSpec, event: unknown, source: string): FlowEvent {
  if (loop.flow) return checkFlowEvent(event, source);
  const advice = loop.hasFlows ? " To reach a child's, name that loop in runtime.threads.send." : '';
  throw new DefinitionError(`${source}: the loop "${loop.name}" has no flow.${advice}`);
}

/**
 * Sends an event to a run's flow. In a thread the flow outlasts the run, so the event is stored in the thread.
 * Otherwise it is passed to `toRun`.
 */
export function sendToFlow(
  { loop, threads, thread }: { loop: LoopSpec; threads: ThreadStore | undefined; thread: string | undefined },
  given: unknown,
  toRun: (event: FlowEvent) => boolean | Promise<boolean>,
): Promise<boolean> {
  const event = checkSentEvent(loop, given, 'run.send');
  if (thread === undefined || !threads) return Promise.resolve(toRun(event));
  return sendToThread(threads, thread, loop.name, event).then(() => true);
}
