// What one step adds to a run's turns, as the thread keeps it.
import { lastTurn, type Note } from '../../../machines/history.js';
import type { CallRecord, CallStatus, EntryBody } from '../../../machines/thread.js';
import { ANSWER_ACTION } from '../../define/built-in-actions.js';
import { withoutUndefined } from '../../define/json/copy.js';
import type { Checkpoint } from '../steps.js';

type TurnBody = Extract<EntryBody, { kind: 'turn' }>;

const OPS_THAT_END_A_CALL = ['op.Continue', 'op.Exit', 'op.Fail'];

export function turnEntryOf(before: Checkpoint, after: Checkpoint, redact: (text: string) => string): TurnBody[] {
  if (after.cause === 'history.compacted') return [];
  const { run, history } = after.context;
  const turn = lastTurn(history);
  const was = lastTurn(before.context.history);
  // The answer joins the thread from the run's outcome alone, once every guard has passed it.
  const isAnswering = givesAnswer(before) || givesAnswer(after);
  const isShown = (index: number): boolean => !isAnswering && turn.calls[index]?.action !== ANSWER_ACTION;

  const notes = turn.notes.slice(was.iteration === turn.iteration ? was.notes.length : 0).flatMap((note): Note[] => {
    if (note.kind === 'steer') return [{ ...note, text: redact(note.text) }];
    return 'call' in note && !isShown(note.call) ? [] : [note];
  });
  const calls = changesOf(before, after).flatMap(([index, status]): CallRecord[] => {
    const call = turn.calls[index];
    if (!call || call.action === ANSWER_ACTION) return [];
    const mayYetAnswer = status === 'started' && !after.context.wait;
    const args = isShown(index) && !mayYetAnswer ? call.args : undefined;
    return [withoutUndefined({ index, id: call.id, action: call.action, status, args })];
  });
  if (notes.length + calls.length === 0) return [];
  const hasThought = calls.some(({ index, args }) => index === 0 && args);
  return [
    withoutUndefined({
      kind: 'turn',
      by: run.id,
      loop: run.loop,
      iteration: turn.iteration,
      thought: (hasThought && turn.thought) || undefined,
      echo: hasThought ? turn.echo : undefined,
      calls: calls.length > 0 ? calls : undefined,
      notes: notes.length > 0 ? notes : undefined,
    }),
  ];
}

function givesAnswer({ context: { outcome } }: Checkpoint): boolean {
  return outcome?.answer !== undefined || outcome?.output !== undefined;
}

function changesOf(before: Checkpoint, { phase, cause, context }: Checkpoint): [index: number, CallStatus][] {
  if (phase === before.phase && cause !== 'op.Wait') return [];
  if (phase === 'approval') return [[context.call, 'waiting']];
  if (phase === 'handle') return [[context.call, 'started']];
  const { call } = before.context;
  if (cause === 'approval.denied') return [[call, 'denied']];
  if (cause === 'call.rejected' || before.phase === 'approval') return [[call, 'skipped']];
  if (cause === 'handler.failed') return [[call, 'failed']];
  if (!['handle', 'join', 'waiting'].includes(before.phase)) return [];
  if (cause === 'op.Wait') return [[call, 'started']];
  return OPS_THAT_END_A_CALL.includes(cause) ? [[call, cause === 'op.Fail' ? 'failed' : 'done']] : [];
}
