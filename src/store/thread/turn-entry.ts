// What one step adds to a run's turns, as the thread keeps it.
import { REFUSED } from '../../../machines/files.js';
import {
  type History,
  lastTurn,
  type Note,
  type Preamble,
  type Rejected,
  type Tail,
} from '../../../machines/history.js';
import { callsSideBySide, listRunningCalls } from '../../../machines/loop/batch.js';
import type { BatchCall, CallResult, LoopContext, VerifiedAction } from '../../../machines/loop/context.js';
import { questionOf } from '../../../machines/loop/words.js';
import type { CallRecord, CallStatus, EntryBody } from '../../../machines/thread.js';
import { withoutUndefined } from '../../define/json/copy.js';
import { ANSWER_ACTION } from '../../define/reserved-names.js';
import { type Checkpoint, isEnded } from '../steps.js';
import { wasUpgraded } from '../upgrade.js';
import { collectShown, isShown, wasSentBack } from './shown.js';

type TurnBody = Extract<EntryBody, { kind: 'turn' }>;

/**
 * A change in a call's status. The answer joins the thread only from the run's outcome, once every guard has passed it.
 * So where guards check answers, `keepsParams` is true only once the call's params are known to be no answer.
 */
type CallChange = { readonly index: number; readonly status: CallStatus; readonly keepsParams: boolean };

/** The states whose op is the result of the current call. */
const AT_A_CALL = ['handle', 'applying', 'join', 'waiting'];

const STATUS_AFTER: Readonly<Record<string, CallStatus>> = {
  'op.Continue': 'done',
  'op.Exit': 'done',
  'op.Fail': 'failed',
  'handler.failed': 'failed',
  'op.Wait': 'started',
};

export function buildTurnEntry(
  before: Checkpoint,
  after: Checkpoint,
  redact: (text: string) => string,
  isGuarded: boolean,
): TurnBody[] {
  if (after.cause === 'history.compacted') return [];
  const { run, history } = after.context;
  const turn = lastTurn(history);
  const was = lastTurn(before.context.history);
  const added = turn.notes.slice(was.iteration === turn.iteration ? was.notes.length : 0);
  const changes = listCallChanges(before, after, added, isGuarded);

  const calls = changes.flatMap(({ index, status, keepsParams }): CallRecord[] => {
    const call = turn.calls[index];
    if (!call || call.action === ANSWER_ACTION) return [];
    const verified = findVerified(index, after.context) ?? findVerified(index, before.context);
    // Where no guard checks answers, the params have been kept since the call began.
    const areKnown = !isGuarded && status !== 'started' && status !== 'waiting' && hasBegun(index, before);
    return [
      withoutUndefined({
        index,
        id: call.id,
        action: call.action,
        status,
        args: keepsParams && !areKnown ? call.args : undefined,
        editedArgs: keepsParams && after.cause === 'approval.granted' ? call.editedArgs : undefined,
        answers: verified?.answers,
      }),
    ];
  });
  // Notes on an answer are left out, since they may quote it, as when a guard sends it back.
  const isOfAnswer = (index: number): boolean =>
    turn.calls[index]?.action === ANSWER_ACTION ||
    !(
      changes.find((change) => change.index === index && change.status !== 'started')?.keepsParams ??
      !hasAnswer(before.context.outcome)
    );
  const notes = added.flatMap((note): Note[] => {
    if (note.kind === 'steer') return [{ ...note, text: redact(note.text) }];
    return 'call' in note && (isOfAnswer(note.call) || before.point === 'question') ? [] : [note];
  });
  const hasFirstCall = calls.some(({ index, args }) => index === 0 && args);
  const shown = collectShown(before, after, isGuarded);
  const hasThought = shown.thoughtAs || (hasFirstCall && !isShown(after.context, isGuarded));
  const preamble = was.iteration === turn.iteration ? undefined : trimPreamble(history, isGuarded);
  const echo = hasFirstCall || keepsAnswersEcho(after, isGuarded) ? turn.echo : undefined;
  const refused = listConfirmedRefusals(after);
  if (notes.length + calls.length === 0 && !preamble && !echo && !refused && Object.keys(shown).length === 0) return [];
  return [
    withoutUndefined({
      kind: 'turn',
      by: run.id,
      loop: run.loop,
      iteration: turn.iteration,
      thought: (hasThought && turn.thought) || undefined,
      ...shown,
      echo,
      preamble,
      refused,
      calls: calls.length > 0 ? calls : undefined,
      notes: notes.length > 0 ? notes : undefined,
    }),
  ];
}

/**
 * Picks the part of a turn's preamble that the thread keeps. Where guards check answers, it leaves out a rejected
 * answer, and everything after an answer was sent back, since advice may quote that.
 */
function trimPreamble(history: History, isGuarded: boolean): Preamble | undefined {
  const { rejected, tail } = lastTurn(history).preamble ?? {};
  if (!(rejected || tail) || (isGuarded && wasSentBack(history))) return undefined;
  const mayAnswer = ({ calls }: Rejected): boolean => calls?.some(({ name }) => name === ANSWER_ACTION) ?? true;
  const kept = isGuarded && rejected?.some(mayAnswer) ? undefined : rejected;
  if (!kept && !tail?.text) return undefined;
  return withoutUndefined({
    rejected: kept?.map((reply) => withoutUndefined({ ...reply, tail: trimTail(reply.tail) })),
    tail: trimTail(tail),
  });
}

/**
 * Strips a tail of its memories and its count of other runs' actions. Later runs recall anew, since a memory may have
 * been erased, and see those actions in their own places.
 */
function trimTail(tail: Tail | undefined): Tail | undefined {
  const text = tail?.memoryChars ? tail.text.slice(tail.memoryChars).trimStart() : tail?.text;
  return text ? withoutUndefined({ text, reactive: tail?.reactive }) : undefined;
}

/**
 * Whether the signed reasoning behind an answer joins the thread now. It may quote the answer, so it does only once the
 * guards have passed that.
 */
function keepsAnswersEcho({ phase, context: { history, outcome, run } }: Checkpoint, isGuarded: boolean): boolean {
  const { calls, preamble } = lastTurn(history);
  if (!isEnded(phase) || !preamble || calls[0]?.action !== ANSWER_ACTION || outcome?.status !== 'completed')
    return false;
  if (!isGuarded) return true;
  return !run.parentId && !wasSentBack(history) && Object.values(calls[0].args).includes(outcome.answer ?? null);
}

/**
 * Lists the files and reasoning that a server has refused. They are only suspects until it has answered the same
 * request without them, so they are listed only then.
 */
function listConfirmedRefusals({ cause, context: { attempts, window } }: Checkpoint): string[] | undefined {
  if (cause !== 'llm.replied' || !attempts.faults.some(({ retryAfterMs }) => retryAfterMs === 0)) return undefined;
  const keys = Object.entries(window.unshown ?? {}).flatMap(([key, why]) => (why === REFUSED ? key : []));
  return keys.length > 0 ? keys : undefined;
}

function findVerified(index: number, context: LoopContext): VerifiedAction | undefined {
  const inBatch = callsSideBySide(context).find(({ call }) => call === index)?.action;
  return inBatch ?? ((context.call === index && context.action) || undefined);
}

/** Whether this call's handler had been started. A run of format 2 kept no params at that point. */
function hasBegun(index: number, { phase, context }: Checkpoint): boolean {
  const isAtWork = phase === 'parallel' || (AT_A_CALL.includes(phase) && context.call === index);
  return isAtWork && !wasUpgraded(context);
}

function hasAnswer(ending: object | null): boolean {
  const { answer, output } = Object(ending) as { answer?: unknown; output?: unknown };
  return answer !== undefined || output !== undefined;
}

function speaks(result: CallResult): boolean {
  return hasAnswer(result) || (result.type === 'op.Wait' && questionOf(result.wait) !== '');
}

function listCallChanges(
  before: Checkpoint,
  after: Checkpoint,
  notes: readonly Note[],
  isGuarded: boolean,
): CallChange[] {
  const { phase, cause, context } = after;
  const { call, action, outcome, backlog } = before.context;
  const changes = listBatchChanges(before, after, isGuarded);
  const change = (index: number, status: CallStatus, keepsParams = !action?.answers): void =>
    void changes.push({ index, status, keepsParams });

  const hasFailed = before.phase === 'waiting' && context.replied?.failed && context.replied !== before.context.replied;
  const status = AT_A_CALL.includes(before.phase) && (hasFailed ? 'failed' : STATUS_AFTER[cause]);
  // If an earlier `parallel` call has answered, a later call's answer isn't in the outcome, so only its own result
  // shows it.
  const answers = hasAnswer(outcome) ? hasAnswer(backlog?.calls[0]?.result ?? null) : hasAnswer(context.outcome);
  const isAsking = cause === 'op.Wait' && phase !== 'waiting';
  if (status) change(call, status, !action?.answers && !(isGuarded && answers) && !isAsking);
  // The question has passed its guards, or has been sent back.
  if (before.point === 'question' && after.point !== 'question')
    change(call, phase === 'waiting' ? 'started' : 'done', phase === 'waiting');
  if (cause === 'call.rejected') change(call, 'skipped');
  if (before.phase === 'approval' && !cause.startsWith('approval.')) change(call, 'skipped');
  for (const note of notes)
    if (note.kind === 'feedback' && note.denied) change(note.call, cause === 'approval.denied' ? 'denied' : 'skipped');
  if (phase === 'approval') change(context.call, 'waiting', !context.action?.answers);
  if (cause === 'approval.granted' && lastTurn(context.history).calls[call]?.editedArgs) change(call, 'waiting');
  if (phase === 'handle') change(context.call, 'started', !isGuarded && !context.action?.answers);
  return changes;
}

/**
 * Lists the `parallel` calls that started or ended in this step. Their status changes at once, although their results
 * are applied later, in order.
 */
function listBatchChanges(before: Checkpoint, after: Checkpoint, isGuarded: boolean): CallChange[] {
  const atWork = ({ phase, context }: Checkpoint): BatchCall[] =>
    phase === 'parallel' ? listRunningCalls(context) : [];
  const were = new Set(atWork(before).map(({ call }) => call));
  const started = atWork(after).filter(({ call }) => !were.has(call));
  const ended = callsSideBySide(after.context).filter(({ call, result }) => result && were.has(call));
  return [
    ...started.map(
      ({ call, action }): CallChange => ({
        index: call,
        status: 'started',
        keepsParams: !isGuarded && !action.answers,
      }),
    ),
    ...ended.flatMap(({ call, action, result }): CallChange[] => {
      const status = STATUS_AFTER[(result as CallResult).type];
      return status
        ? [{ index: call, status, keepsParams: !action.answers && !(isGuarded && speaks(result as CallResult)) }]
        : [];
    }),
  ];
}
