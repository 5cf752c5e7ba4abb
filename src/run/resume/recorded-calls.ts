// Works out what each handler of a stored tree returned. A step holds only how the context changed, so the op is
// rebuilt from that.
import { type Call, lastTurn } from '../../../machines/history.js';
import type { Json } from '../../../machines/json.js';
import {
  type CallResult,
  type Changes,
  type LoopContext,
  listPendingChildren,
  type RecordedCall,
} from '../../../machines/loop/context.js';
import { withoutUndefined } from '../../define/json/copy.js';
import { matchSameCall } from '../../states/work/recorded.js';
import { diff } from '../../store/delta.js';
import type { StoredRun } from '../../store/store.js';
import { splitChanges } from '../../store/var-changes.js';
import { type Move, readMoves } from '../replay/moves.js';

export function collectRecordedCalls({ summary, steps }: StoredRun): RecordedCall[] {
  const calls: RecordedCall[] = [];
  /** For each run that waits for a job, its context from when the handler started that job. */
  const beforeJobs = new Map<string, LoopContext>();
  /** For each run of a fork with live effects, the calls from before the fork began, whose results it didn't record. */
  const unrecorded = new Map<string, readonly Call[]>();
  let inherited: readonly RecordedCall[] | undefined;

  function add({ run, history, vars }: LoopContext, index: number, result: CallResult | undefined): void {
    const call = lastTurn(history).calls[index];
    // A job is not started again, so only its final result is recorded.
    if (
      !call ||
      !result ||
      result.type === 'stage.crashed' ||
      (result.type === 'op.Wait' && result.wait.kind === 'job')
    )
      return;
    const { action, args } = call;
    const wait = result.type === 'op.Wait' && result.wait;
    const deadline = wait &&
      wait.deadline !== undefined && { wait: { ...wait, deadline: Math.max(1, wait.deadline - at) } };
    const split = 'vars' in result && result.vars && splitChanges(vars, result.vars);
    const recorded = {
      loop: run.loop,
      path: run.id.slice(summary.id.length),
      action,
      args,
      result: { ...result, ...deadline, ...(split && { vars: split.changes }) },
      ...(split && { merges: { vars: split.merges } }),
    };
    // A repeated call finds its result by counting, so each earlier one that has no record needs a place in the list.
    const [earlier, isSame] = [unrecorded.get(run.id) ?? [], matchSameCall(call)];
    calls.push(...earlier.filter(isSame).map(() => recorded), recorded);
    unrecorded.set(
      run.id,
      earlier.filter((other) => !isSame(other)),
    );
  }

  let at = 0;
  for (const move of readMoves(steps)) {
    const { from, to, events } = move;
    const { run, backlog, wait } = to.context;
    at = events.at(-1)?.at ?? at;
    // A fork starts in the middle of a run, and inherits its own original's calls for the time before that.
    if (!from && !run.parentId) inherited = run.recorded;
    if (!from && !inherited) unrecorded.set(run.id, listFinishedCalls(to.context));
    if (!from || to.cause === 'run.restored') continue;
    const before = from.phase === 'handle' ? from.context : from.phase === 'waiting' && beforeJobs.get(run.id);
    beforeJobs.delete(run.id);
    if (before && wait?.kind === 'job') beforeJobs.set(run.id, before);
    else if (before) add(before, before.call, rebuildCallResult(before, move));
    // Calls side by side keep their results in the context. They are taken in the order of the calls.
    if (from.phase === 'parallel' && to.phase !== 'parallel')
      for (const { call, result } of backlog?.calls ?? from.context.batch) add(from.context, call, result);
  }
  return [...(inherited ?? []), ...calls];
}

function listFinishedCalls({ history, iteration, call }: LoopContext): Call[] {
  return history.flatMap((turn) => (turn.iteration === iteration ? turn.calls.slice(0, call) : turn.calls));
}

function rebuildCallResult(
  before: LoopContext,
  { to: { cause: type, context: after }, events }: Move,
): CallResult | undefined {
  const send = events.findLast((event) => event.type === 'op')?.send;
  const changes = { ...rebuildChanges(before, after), ...(send && { send }) };
  const failure = events.find((event) => event.type === 'action.failed');
  const { answer, output, note, error = { name: 'Error', message: '' } } = after.outcome ?? {};
  const ending = withoutUndefined({ answer, output, note });
  switch (type) {
    case 'op.Continue':
      return { type, ...changes };
    case 'op.Exit':
      return { type, ...changes, ...ending };
    case 'op.Fail':
      return { type, ...changes, ...ending, error };
    case 'op.Spawn':
      return { type, ...changes, children: listPendingChildren(after) };
    case 'op.Wait':
      return after.wait ? { type, ...changes, wait: after.wait } : undefined;
    case 'handler.failed':
      return {
        type,
        feedback: String(changes.feedback),
        error: failure?.error ?? error,
        ...(failure?.isUnknown && { isUnknown: true }),
      };
    default:
      return undefined;
  }
}

function rebuildChanges(before: LoopContext, after: LoopContext): Changes {
  const notes = lastTurn(after.history).notes.slice(lastTurn(before.history).notes.length);
  const ifChanged = <Value extends Json | undefined>(was: Value, now: Value): Value | undefined =>
    diff(was, now ?? null).length > 0 ? now : undefined;
  const vars = Object.entries(after.vars).filter(([name, value]) => ifChanged(before.vars[name], value) !== undefined);
  const unset = Object.keys(before.vars).filter((name) => !Object.hasOwn(after.vars, name));
  const timeline = after.timeline.slice(before.timeline.length).map(({ name, data }) => ({ name, data }));
  const told = notes.flatMap((note) => (note.kind === 'feedback' ? [note] : [])).at(-1);
  return withoutUndefined({
    vars: vars.length > 0 ? Object.fromEntries(vars) : undefined,
    unset: ifChanged([], unset),
    timeline: ifChanged([], timeline),
    feedback: told?.value,
    files: ifChanged(
      [],
      notes.flatMap((note) => (note.kind === 'file' ? note.file : [])),
    ),
    only: ifChanged(before.nextTurn.only, after.nextTurn.only),
    without: ifChanged(before.nextTurn.without, after.nextTurn.without),
    load: ifChanged([], after.loaded.slice(before.loaded.length)),
    ...ifChanged(before.requested, after.requested),
  });
}
