import type { Fault } from '../../../machines/attempts.js';
import type { ModelReply, Prompt } from '../../../machines/prompt.js';
import { contextAt, type Frame, type Turn } from './replay.js';

/** One request of a turn. It has no reply while it is under way, or if it was cut off. */
export type Attempt = {
  readonly frame: Frame;
  readonly prompt: Prompt;
  readonly reply?: ModelReply;
  readonly fault?: Fault;
  readonly accepted: boolean;
};

export function asksModel({ step }: Frame): boolean {
  return step.phase === 'llm' && step.cause !== 'steer';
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
      accepted: verdict.startsWith('action.'),
    };
  });
}

/** The same actor's request before this one. */
export function requestBefore(frame: Frame): Frame | undefined {
  let earlier = frame.previous;
  while (earlier && !asksModel(earlier)) earlier = earlier.previous;
  return earlier;
}

function nextMove({ next }: Frame): Frame | undefined {
  return next?.step.cause === 'steer' ? nextMove(next) : next;
}
