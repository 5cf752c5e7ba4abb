// What one step adds to its run's message, besides calls: a remark, reasoning and sources.
import { type History, lastTurn } from '../../../machines/history.js';
import { hasFloor, type LoopContext } from '../../../machines/loop/context.js';
import type { EntryOf } from '../../../machines/thread.js';
import { withoutUndefined } from '../../define/json/copy.js';
import { ANSWER_ACTION, ASK_ACTION } from '../../define/reserved-names.js';
import { parseWhole } from '../../model/reply/cursor.js';
import { createPlainTextParser } from '../../model/reply/plain-text.js';
import { withoutMarkers } from '../../model/reply/stray-markers.js';
import { type Checkpoint, isEnded } from '../steps.js';

type Shown = Pick<EntryOf<'turn'>, 'thoughtAs' | 'reasoning' | 'sources' | 'followsText'>;

export function collectShown(before: Checkpoint, after: Checkpoint, isGuarded: boolean): Shown {
  const { context } = after;
  const { history, reply, run, outcome } = context;
  const [was, turn] = [lastTurn(before.context.history), lastTurn(history)];
  const isAccepted = was.iteration !== turn.iteration;
  // A remark that has guards to pass is put back into its turn afterwards.
  const hasNewThought = turn.thought !== '' && (isAccepted || was.thought === '');
  const thoughtAs = hasNewThought && isShown(context, isGuarded) ? describeThought(context) : undefined;
  const showsReasoning = hasFloor(run) && (isGuarded ? passesGuards(after, isAccepted) : isAccepted);
  const reasoning = (showsReasoning && withoutMarkers(reply?.raw.reasoning ?? '', run.nonce)) || undefined;
  const known = before.context.sources?.length ?? 0;
  // A child's sources joined the thread with its own steps.
  const sources =
    after.cause !== 'child.ended' && context.sources?.length !== known ? context.sources?.slice(known) : undefined;
  const isLate = sources
    ? before.phase === 'llm' || outcome !== null
    : (reasoning || thoughtAs) && !isGuarded && reply?.reasonsLate;
  return withoutUndefined({ thoughtAs, reasoning, sources, followsText: isLate ? true : undefined });
}

/**
 * Whether the message shows the last turn's thought. Where guards check answers, the thought in a JSON reply is hidden,
 * since it may quote an answer that they withhold.
 */
export function isShown({ run, prompt }: LoopContext, isGuarded: boolean): boolean {
  return hasFloor(run) && (prompt?.protocol === 'tools' || !isGuarded);
}

/** Says how the message shows a thought. Under `tools` it is a remark, from which any thinking in tags is removed. */
function describeThought({ prompt, history, run }: LoopContext): Shown['thoughtAs'] {
  if (prompt?.protocol !== 'tools') return { type: 'reasoning' };
  const { thought } = lastTurn(history);
  const text = parseWhole(createPlainTextParser(run.nonce), thought);
  return text === thought ? { type: 'text' } : { type: 'text', text };
}

/**
 * Whether reasoning may be shown where guards check answers. It may quote an answer or a question, so it is shown only
 * if its turn has neither, or once the guards have passed the answer.
 */
function passesGuards({ phase, context: { history, action, run, outcome } }: Checkpoint, isAccepted: boolean): boolean {
  const { calls } = lastTurn(history);
  const speaks = action?.answers || calls.some((call) => call.action === ANSWER_ACTION || call.action === ASK_ACTION);
  if (!isAccepted && !isEnded(phase)) return false;
  if (wasSentBack(history)) return false;
  if (isAccepted) return !speaks;
  const [call] = calls;
  const hasStood = !run.parentId && outcome?.status === 'completed' && call?.action === ANSWER_ACTION;
  return hasStood && Object.values(call.args).includes(outcome.answer ?? null);
}

export function wasSentBack(history: History): boolean {
  return history.slice(0, -1).some(({ calls }) => calls.some(({ action }) => action === ANSWER_ACTION));
}
