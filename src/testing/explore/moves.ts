// The moves that a path is made of, and how each is told.
import type { JsonObject } from '../../../machines/json.js';
import type { WaitResponse } from '../../states/work/perform.js';

/** A move in which the model calls an action. */
export type CallMove = {
  /** The name of the action that is called. */
  readonly action: string;
  /** The params that the model wrote. */
  readonly params: JsonObject;
  /** Is set if the model wrote this call in the same reply as the call before it. */
  readonly sameReply?: true;
  /** The name of the loop that makes the call, if that is a child. */
  readonly loop?: string;
};

/** One thing that happens in a path: a choice by the model, the user or an approver, or a crash. */
export type Move =
  | CallMove
  /** The model gives only unusable replies, until the run fails. */
  | { readonly givesUp: true }
  /** The forge call of this name gets this reply. With no `reply`, it fails. */
  | { readonly forge: string; readonly reply?: JsonObject }
  /** An approver allows this action. `edited` has any params that they wrote in place of the model's. */
  | { readonly approve: string; readonly edited?: JsonObject }
  /** An approver denies this action. */
  | { readonly deny: string }
  /** The user sends a new message in the thread. */
  | { readonly message: string }
  /** The user answers a question. */
  | { readonly answer: string }
  /** A wait gets some other response. `to` names the wait's action, or else its kind. */
  | { readonly response: WaitResponse; readonly to: string }
  /** The process dies before the handler has begun, or after it has returned but before that is stored. */
  | { readonly crash: 'before' | 'after'; readonly handler: string };

/** A move, with what is needed to play it again. */
export interface Choice {
  readonly move: Move;
  /** The run whose model call or wait it answers. */
  readonly runId?: string;
  readonly response?: WaitResponse;
  /** Is true if the move uses up the next of the user's messages. */
  readonly isMessage?: boolean;
  /** For a crash, the number of handlers that start in the path before the one that it interrupts. */
  readonly nth?: number;
}

export function isCall(move: Move): move is CallMove {
  return 'action' in move;
}

export function countCalls(path: readonly Choice[]): number {
  return path.filter(({ move }) => isCall(move)).length;
}

export function continuesReply({ move }: Choice): boolean {
  return isCall(move) && move.sameReply === true;
}

export function tellMove(move: Move): string {
  const show = JSON.stringify;
  if (isCall(move)) {
    const model = move.loop ? `model of ${move.loop}` : 'model';
    const params = Object.keys(move.params).length > 0 ? ` with ${show(move.params)}` : '';
    return `${move.sameReply ? 'In the same reply, the' : 'The'} ${model} calls ${move.action}${params}.`;
  }
  if ('givesUp' in move) return 'The model gives no usable reply.';
  if ('forge' in move) return `The forge call ${move.forge} ${move.reply ? `gives ${show(move.reply)}` : 'fails'}.`;
  if ('approve' in move)
    return `An approver allows ${move.approve}${move.edited ? `, changed to ${show(move.edited)}` : ''}.`;
  if ('deny' in move) return `An approver denies ${move.deny}.`;
  if ('message' in move) return `The user writes ${show(move.message)}`;
  if ('answer' in move)
    return move.answer ? `The user answers ${show(move.answer)}` : 'The user gives an empty answer.';
  if ('response' in move) return `The wait for ${move.to} gets ${show(move.response)}.`;
  return move.crash === 'before'
    ? `The process dies just before the handler of ${move.handler} begins, and another takes over.`
    : `The process dies after the handler of ${move.handler} has run, before that is stored. Another takes over.`;
}

/** Numbers the moves, each with what came of it. */
export function tellPath(path: readonly Choice[], effects?: ReadonlyMap<Choice, readonly string[]>): string {
  return path
    .flatMap((choice, index) => [
      `${String(index + 1).padStart(3)}. ${tellMove(choice.move)}`,
      ...(effects?.get(choice) ?? []).map((effect) => `       ${effect}`),
    ])
    .join('\n');
}
