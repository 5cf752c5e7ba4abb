import type { JsonObject } from '../../../machines/json.js';
import type { Background, LoopContext, RunFacts } from '../../../machines/loop/context.js';
import { frozenCopy } from '../../define/json/copy.js';
import { unmasked } from '../../define/secrets/hidden.js';
import type { Checkpoint } from '../../store/steps.js';
import { checkpointsOf, standingOf } from '../../store/steps.js';
import type { Step, StoredRun } from '../../store/store.js';
import { viewOf } from '../../store/thread/view.js';

export interface ForkPoint<Vars = JsonObject> {
  /** The turn to take again, from 1. */
  readonly turn: number;
  /** The child whose turn that is; the root unless set. */
  readonly runId?: string;
  /** A patch on that run's vars. */
  readonly vars?: Partial<Vars>;
  /** Stands in for the model's reply in that turn. Text is read as under the `text` protocol. */
  readonly reply?: string | { readonly action: string; readonly params?: JsonObject };
  /** A patch on the original's `meta`. */
  readonly meta?: JsonObject;
  /** For a masked export: what `[hidden-1]`, `[hidden-2]` and so on stand for. */
  readonly secrets?: readonly string[];
}

/** The tree as it stood when that turn began, edited, and under a new root id. */
export function forkAt({ summary, steps, earlier }: StoredRun, point: ForkPoint<object>, id: string): Checkpoint[] {
  const { turn, runId = summary.id, vars, reply } = point;
  const meta = frozenCopy<JsonObject>({ ...point.meta, forkOf: { runId, turn } }, 'meta');
  if (reply !== undefined && typeof reply !== 'string' && typeof reply?.action !== 'string')
    throw new TypeError('The "reply" of a fork is a text, or { action, params }.');
  const past = stepsUntil(steps, runId, turn);
  const laterBy = Date.now() - (past.at(-1) as Step).at;

  const rename = (old: string): string => id + old.slice(summary.id.length);
  // A fork is an experiment, so it leaves the original's thread and memory alone.
  const renamed = ({ thread: _thread, memoryScope: _scope, ...run }: RunFacts): RunFacts => ({
    ...run,
    id: rename(run.id),
    ...(run.parentId ? { parentId: rename(run.parentId) } : { meta: { ...run.meta, ...meta } }),
  });
  const edited = (context: LoopContext): Partial<LoopContext> => ({
    vars: frozenCopy({ ...context.vars, ...vars }, 'vars'),
    thisTurn: {
      ...context.thisTurn,
      ...(reply !== undefined && {
        reply: typeof reply === 'string' ? reply : JSON.stringify({ '@action': reply.action, ...reply.params }),
      }),
    },
  });

  const standing = standingOf(past).map(({ context, ...checkpoint }) => ({
    ...checkpoint,
    context: {
      ...context,
      run: renamed(context.run),
      background: context.background.thread
        ? ownBackground(context.background, earlier, summary.id)
        : context.background,
      wait: context.wait && {
        ...context.wait,
        waitId: rename(context.wait.waitId),
        // A sibling's wait has as much time left as it had then.
        ...(context.wait.deadline !== undefined && { deadline: context.wait.deadline + laterBy }),
      },
      children: context.children.map((child) =>
        'start' in child ? { ...child, start: { ...child.start, run: renamed(child.start.run) } } : child,
      ),
      ...(context.run.id === runId && edited(context)),
    },
  }));
  return summary.masked ? unmasked(standing, point.secrets) : standing;
}

/** A fork has no thread, so it takes a copy of what the original was given. */
function ownBackground(
  { thread: _span, ...background }: Background,
  earlier: StoredRun['earlier'],
  id: string,
): Background {
  const { summary, entries } = viewOf(earlier ?? [], id);
  return { ...background, earlier: summary ? [...entries, summary].sort((a, b) => a.position - b.position) : entries };
}

function stepsUntil(steps: readonly Step[], runId: string, turn: number): Step[] {
  let count = 0;
  for (const { phase, context } of checkpointsOf(steps)) {
    count++;
    if (phase === 'prompt' && context.run.id === runId && context.iteration === turn) return steps.slice(0, count);
  }
  throw new RangeError(`The run "${runId}" has no turn ${turn}.`);
}
