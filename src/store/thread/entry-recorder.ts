import { buildRunResult, type LoopContext } from '../../../machines/loop/context.js';
import { holdsAnswer, withoutAnswer } from '../../../machines/loop/guards.js';
import { hasGuardsAt } from '../../../machines/loop/position.js';
import type { EntryBody, NewEntry } from '../../../machines/thread.js';
import { withoutUndefined } from '../../define/json/copy.js';
import { type Checkpoint, isEnded } from '../steps.js';
import { FlowRecorder } from './flow-entries.js';
import { buildTurnEntry } from './turn-entry.js';

/** Masks text as the loop of that context does. */
export type Redact = (text: string, context: LoopContext) => string;

/** Turns the checkpoints of a tree of runs into its thread's entries. */
export class EntryRecorder {
  readonly #last = new Map<string, Checkpoint>();
  /** The vars that the thread was last told of, for each run that has waited. */
  readonly #told = new Map<string, object>();
  readonly #redact: Redact;
  readonly #flows: FlowRecorder;
  #root: LoopContext | undefined;

  /** For a run that is resumed, `standing` has the checkpoints where its tree stopped, the root's first. */
  constructor(redact: Redact, standing: readonly Checkpoint[] = []) {
    this.#redact = redact;
    this.#flows = new FlowRecorder(standing);
    this.#root = standing[0]?.context;
    for (const checkpoint of standing) this.#last.set(checkpoint.context.run.id, checkpoint);
  }

  checkpoint(after: Checkpoint, at: number): NewEntry[] {
    const { context, phase, cause } = after;
    if (cause === 'flush') return [];
    const { id } = context.run;
    const before = this.#last.get(id);
    this.#root ??= context;
    this.#last.set(id, after);
    const bodies = before ? this.#recordChanges(before, after) : this.#recordArrival(context);
    if (isEnded(phase)) {
      this.#last.delete(id);
      this.#told.delete(id);
    }
    const runId = this.#root.run.id;
    return [...bodies.map((body) => ({ ...body, runId, at })), ...this.#flows.checkpoint(after, at)];
  }

  #recordArrival(context: LoopContext): EntryBody[] {
    const { id, parentId, input } = context.run;
    return parentId ? [] : [this.#recordMessage(id, input, context)];
  }

  #recordMessage(id: string, text: string, context: LoopContext): EntryBody {
    const isUnchecked = hasGuardsAt(context.run, 'input');
    return { kind: 'message', id, text: this.#maskText(text, context), ...(isUnchecked && { isUnchecked }) };
  }

  #recordChanges(before: Checkpoint, after: Checkpoint): EntryBody[] {
    const { context, phase, cause } = after;
    const { run, wait, steering } = context;
    if (cause === 'run.restored') return [];
    if (cause === 'steer') {
      const id = `${run.id}:${context.step}:${steering.count}`;
      return run.parentId ? [] : [this.#recordMessage(id, steering.pending.at(-1) ?? '', context)];
    }
    const bodies = [
      ...recordVerdicts(before, after),
      ...this.#recordOpening(before, after),
      ...buildTurnEntry(
        before,
        after,
        (text) => this.#maskText(text, context),
        holdsAnswer(run) || this.#isHeldAbove(context),
      ),
    ];
    const waited = before.context.wait;
    if (waited && waited.waitId !== wait?.waitId)
      bodies.push({
        kind: 'wait.end',
        waitId: waited.waitId,
        ...(context.replied?.waitId === waited.waitId && context.replied),
      });
    if (wait && waited?.waitId !== wait.waitId)
      bodies.push({ kind: 'wait', wait: { ...wait, runId: run.id, loop: run.loop } }, ...this.#recordPause(run.id));
    if (isEnded(phase)) {
      // A handoff's answer is left out if it has yet to pass the guards of a run above it.
      const outcome =
        run.handoff && context.outcome && this.#isHeldAbove(context) ? withoutAnswer(context.outcome) : context.outcome;
      const { text, reasoning } = (outcome?.status === 'cancelled' && context.shown) || {};
      const shown = text && !outcome?.answer?.startsWith(text) ? text : undefined;
      bodies.push(
        withoutUndefined({
          kind: 'result',
          result: { ...buildRunResult(context, outcome), ...(shown && { shown }) },
          reasoning,
        }),
      );
    }
    return bodies;
  }

  #recordOpening(before: Checkpoint, { cause, context }: Checkpoint): EntryBody[] {
    const { run, opening, vars } = context;
    const turn = { kind: 'turn', by: run.id, loop: run.loop, iteration: 0 } as const;
    if (before.phase === 'init') {
      const hasApplied = cause === 'op.Fail' ? vars !== before.context.vars : /^(op|init)\./.test(cause);
      return hasApplied ? [{ ...turn, nonce: run.nonce }] : [];
    }
    if (!opening || before.context.opening || (opening.query === undefined && !run.parentId)) return [];
    const root = this.#root as LoopContext;
    const query = this.#maskText(opening.query ?? run.input, context);
    return query === this.#maskText(root.run.input, root) ? [] : [{ ...turn, query }];
  }

  #isHeldAbove({ run }: LoopContext): boolean {
    const parent = this.#last.get(run.parentId ?? '')?.context;
    return parent !== undefined && (holdsAnswer(parent.run) || this.#isHeldAbove(parent));
  }

  /** Makes a `waiting` result for a run that has begun to wait, and for each run above it, since those wait too. */
  #recordPause(id: string | undefined): EntryBody[] {
    const context = id === undefined ? undefined : this.#last.get(id)?.context;
    if (!context) return [];
    const above = this.#recordPause(context.run.parentId);
    if (this.#told.get(context.run.id) === context.vars) return above;
    this.#told.set(context.run.id, context.vars);
    return [
      ...above,
      { kind: 'result', result: { ...buildRunResult(context, null), status: 'waiting', reason: 'waiting' } },
    ];
  }

  #maskText(text: string, context: LoopContext): string {
    const masked = this.#redact(text, context);
    return context.run.parentId ? this.#redact(masked, this.#root as LoopContext) : masked;
  }
}

/**
 * Makes the entries for the input guards' verdicts in this step. A child's input gets none, since it is no message of
 * the user's. If it stood for one, the root learns the verdict when the child ends.
 */
function recordVerdicts({ context: was }: Checkpoint, { phase, context }: Checkpoint): EntryBody[] {
  const { run, steering, refused } = context;
  const verdicts: EntryBody[] = [];
  if (phase === 'init' && !run.parentId && hasGuardsAt(run, 'input'))
    verdicts.push({ kind: 'verdict', number: 0, passed: true });
  // A child that started late never had the first steers.
  const known = was.steering.passed ?? was.steering.count - was.steering.pending.length;
  for (let number = known + 1; number <= (steering.passed ?? 0); number++)
    verdicts.push({ kind: 'verdict', number, passed: true });
  if (refused !== undefined && refused !== was.refused && (refused > 0 || !run.parentId))
    verdicts.push({ kind: 'verdict', number: refused, passed: false });
  return verdicts;
}
