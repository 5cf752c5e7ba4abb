import type { Fault } from '../../../machines/attempts.js';
import type { ModelReply, Prompt } from '../../../machines/prompt.js';
import type { RunEvent, RunEventOf } from '../../../src/define/events.js';
import { contextAt, type Frame, type Replay, type Turn } from './replay.js';

/** One request of a turn. It has no reply while it is under way, or if it was cut off. */
export type Attempt = {
  readonly frame: Frame;
  readonly prompt: Prompt;
  readonly reply?: ModelReply;
  readonly fault?: Fault;
  /** Set if the fault is that the flow refused the reply's first call. */
  readonly refusal?: RunEventOf<'flow.refused'>;
  readonly accepted: boolean;
};

export function asksModel(frame: Frame): boolean {
  const { phase, cause } = frame.step;
  return phase === 'llm' && cause !== 'steer' && nextMove(frame)?.step.cause !== 'prompt.outdated';
}

/** What the actor emitted while it was in this frame's state. */
export function eventsDuring({ frames, pending }: Replay, frame: Frame): RunEvent[] {
  const end = nextMove(frame)?.index;
  const events = frames.slice(frame.index + 1, end === undefined ? undefined : end + 1).flatMap((one) => one.events);
  return [...events, ...(end === undefined ? pending : [])].filter(({ runId }) => runId === frame.step.runId);
}

export function attemptsOf(turn: Turn): Attempt[] {
  return turn.frames.filter(asksModel).map((frame) => {
    const answered = nextMove(frame);
    const judged = answered?.step.cause === 'llm.replied' ? nextMove(answered) : answered;
    const verdict = judged?.step.cause ?? '';
    const isFault = verdict === 'llm.failed' || verdict === 'reply.rejected';
    return {
      frame,
      prompt: contextAt(frame).prompt as Prompt,
      reply: (answered && contextAt(answered).reply) ?? undefined,
      fault: judged && isFault ? contextAt(judged).attempts.faults.at(-1) : undefined,
      refusal: answered && verdict === 'reply.rejected' ? findRefusal(answered) : undefined,
      accepted: verdict.startsWith('action.'),
    };
  });
}

/** The call that the flow refused while the actor was in this frame's state. */
export function findRefusal(frame: Frame): RunEventOf<'flow.refused'> | undefined {
  const [from, to] = [frame.index, nextMove(frame)?.index ?? frame.index];
  return frame.turn.refusals.find(({ index }) => index > from && index <= to);
}

/** The same actor's request before this one. */
export function requestBefore(frame: Frame): Frame | undefined {
  let earlier = frame.previous;
  while (earlier && !asksModel(earlier)) earlier = earlier.previous;
  return earlier;
}

export function nextMove({ next }: Frame): Frame | undefined {
  return next?.step.cause === 'steer' ? nextMove(next) : next;
}
