import { noAttempts } from '../../../machines/attempts.js';
import type { JsonObject } from '../../../machines/json.js';
import type { Background, BatchCall, LoopContext, RunFacts, RunStart, Wait } from '../../../machines/loop/context.js';
import { frozenCopy, withoutUndefined } from '../../define/json/copy.js';
import { restoreSecrets } from '../../define/secrets/hidden.js';
import { diff } from '../../store/delta.js';
import type { Checkpoint } from '../../store/steps.js';
import { readCheckpoints, readStanding } from '../../store/steps.js';
import type { Step, StoredRun } from '../../store/store.js';
import { buildThreadView } from '../../store/thread/view.js';
import { collectRecordedCalls } from './recorded-calls.js';

type ForkCall = { readonly action: string; readonly params?: JsonObject };

export interface ForkPoint<Vars = JsonObject> {
  /** The number of the turn to take again, from 1. */
  readonly turn: number;
  /**
   * The id of the child whose turn that is. Its parent and siblings go on as they would after a crash at that moment.
   * Defaults to the root.
   */
  readonly runId?: string;
  /** Replaces some of the vars that the run had at that turn. */
  readonly vars?: Partial<Vars>;
  /**
   * Replaces the model's reply in that turn, with a call, a list of calls, or text that is read as under the `text`
   * protocol.
   */
  readonly reply?: string | ForkCall | readonly ForkCall[];
  /** Replaces that run's instruction with plain text. By default, today's instruction is rendered anew. */
  readonly instruction?: string;
  /** The name of one of the runtime's models, which then takes that run's turns. A key of `models` is not accepted. */
  readonly model?: string;
  /**
   * Decides whether the fork repeats side effects. Defaults to `recorded`.
   *
   * With `recorded`, a call that the original made with the same params gets its recorded op, and doesn't run. Any
   * other call of your actions waits for an approval. What a handler emitted isn't repeated, and a call that started a
   * job gets what that job ended in. `finalize` runs only in a loop that sets `finalizeInForks`. Built-in actions,
   * verifiers, guards and the other hooks do run, and can read `ctx.effects`.
   *
   * A recorded op changes the fork's vars as it changed the original's: it appends the same items to a list, and
   * changes the same keys of an object. Any other value becomes what it was in the original, even if you edited it.
   *
   * With `live`, handlers and `finalize` really run, with new `stepId`s, so a payment is made again.
   */
  readonly effects?: 'live' | 'recorded';
  /** Adds to the `meta` that the fork takes from the original. */
  readonly meta?: JsonObject;
  /** The values of `[hidden-1]`, `[hidden-2]` and so on, in that order. They are needed to fork a masked export. */
  readonly secrets?: readonly string[];
}

/**
 * Returns the checkpoints of the tree as it stood when that turn began, with the fork's edits and under a new root id.
 */
export function forkAt({ summary, steps, earlier }: StoredRun, point: ForkPoint<object>, id: string): Checkpoint[] {
  const { turn, runId = summary.id, vars, reply, instruction, model } = point;
  const meta = frozenCopy<JsonObject>({ ...point.meta, forkOf: { runId, turn } }, 'meta');
  const calls = typeof reply === 'string' || reply === undefined ? undefined : [reply].flat();
  if (calls && (calls.length === 0 || calls.some((call) => typeof call?.action !== 'string')))
    throw new TypeError('The "reply" of a fork is a text, { action, params }, or a list of those.');
  const written = calls?.map(({ action, params }) => ({ '@action': action, ...params }));
  const replyText =
    typeof reply === 'string' ? reply : written && JSON.stringify(written.length > 1 ? written : written[0]);
  const past = takeStepsUntil(steps, runId, turn);
  const recorded = point.effects !== 'live' && {
    recorded: collectRecordedCalls({ summary, steps }),
    skipsFinalize: true as const,
  };
  const laterBy = Date.now() - (past.at(-1) as Step).at;

  const rename = (old: string): string => id + old.slice(summary.id.length);
  // A fork is an experiment, so it leaves the original's thread and memory alone.
  const renamed = ({
    thread,
    memoryScope: _scope,
    recorded: _calls,
    skipsFinalize: _skips,
    ...run
  }: RunFacts): RunFacts => ({
    ...run,
    ...(thread !== undefined && !run.parentId && { forkedIn: thread }),
    id: rename(run.id),
    ...(run.parentId ? { parentId: rename(run.parentId) } : { meta: { ...run.meta, ...meta }, ...recorded }),
  });
  const ownStart = (start: RunStart): RunStart => ({ ...start, run: renamed(start.run) });
  const ownWait = (wait: Wait): Wait => ({
    ...wait,
    waitId: rename(wait.waitId),
    // A sibling's wait has as much time left as it had then.
    ...(wait.deadline !== undefined && { deadline: wait.deadline + laterBy }),
  });
  // A `parallel` call that has ended holds its children or its wait until the calls beside it have ended too.
  const ownCall = (call: BatchCall): BatchCall => {
    const { result } = call;
    if (result?.type === 'op.Spawn') return { ...call, result: { ...result, children: result.children.map(ownStart) } };
    return result?.type === 'op.Wait' ? { ...call, result: { ...result, wait: ownWait(result.wait) } } : call;
  };
  const noteEdits = ({ run, vars: before }: LoopContext): RunFacts => {
    const paths = diff(before, frozenCopy({ ...before, ...vars }, 'vars')).map(([, path]) => path);
    const edits = withoutUndefined({ instruction, model, vars: paths.length > 0 ? paths : undefined });
    return Object.keys(edits).length > 0 ? { ...renamed(run), edited: { ...run.edited, ...edits } } : renamed(run);
  };
  const edited = (context: LoopContext): Partial<LoopContext> => ({
    run: noteEdits(context),
    vars: frozenCopy({ ...context.vars, ...vars }, 'vars'),
    thisTurn: { ...context.thisTurn, ...(replyText !== undefined && { reply: replyText }) },
    // What was learnt of one model's window says nothing of another's.
    ...(model !== undefined && { attempts: noAttempts, window: { scale: 1 } }),
  });

  const standing = readStanding(past).map(({ context, ...checkpoint }) => ({
    ...checkpoint,
    context: {
      ...context,
      run: renamed(context.run),
      opening: null,
      background: context.background.thread
        ? copyBackground(context.background, earlier, summary.id)
        : context.background,
      wait: context.wait && ownWait(context.wait),
      children: context.children.map((child) =>
        'start' in child ? { ...child, start: ownStart(child.start) } : child,
      ),
      batch: context.batch.map(ownCall),
      backlog: context.backlog && { ...context.backlog, calls: context.backlog.calls.map(ownCall) },
      ...(context.run.id === runId && edited(context)),
    },
  }));
  return summary.masked ? restoreSecrets(standing, point.secrets) : standing;
}

/** Copies the earlier conversation that the original was given into the fork, which has no thread to read it from. */
function copyBackground(
  { thread: _span, ...background }: Background,
  earlier: StoredRun['earlier'],
  id: string,
): Background {
  const { summary, entries } = buildThreadView(earlier ?? [], id);
  return { ...background, earlier: summary ? [...entries, summary].sort((a, b) => a.position - b.position) : entries };
}

function takeStepsUntil(steps: readonly Step[], runId: string, turn: number): Step[] {
  let count = 0;
  for (const { phase, context } of readCheckpoints(steps)) {
    count++;
    if (phase === 'prompt' && context.run.id === runId && context.iteration === turn) return steps.slice(0, count);
  }
  throw new RangeError(`The run "${runId}" has no turn ${turn}.`);
}
