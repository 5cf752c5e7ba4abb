import type { LoopContext } from '../../../machines/loop/context.js';
import type { Changes, OpEvent } from '../../../machines/loop/events.js';
import { applyOp, narrow } from '../../../machines/loop/ops.js';
import { withoutUndefined } from '../../define/json/copy.js';
import { jsonToText } from '../../model/prompt/text.js';

/**
 * Combines the ops of a list of hooks, which are one step of the chart. Each hook sees what those before it changed.
 */
export class HookChain {
  context: LoopContext;
  /** All their changes, as one op would carry them. */
  changes: Changes = {};

  constructor(context: LoopContext) {
    this.context = context;
  }

  add(op: OpEvent): void {
    const { children, call, history } = this.context;
    this.context = { ...this.context, ...applyOp(this.context, op), children, call, history };
    const earlier = this.changes;
    const both = <T>(a: readonly T[] | undefined, b: readonly T[] | undefined): readonly T[] | undefined =>
      a && b ? [...a, ...b] : (a ?? b);
    const feedback = [earlier.feedback, op.feedback].filter((value) => value !== undefined);
    this.changes = withoutUndefined({
      vars: (earlier.vars ?? op.vars) && { ...earlier.vars, ...op.vars },
      unset: both(
        earlier.unset?.filter((key) => op.vars?.[key] === undefined),
        op.unset,
      ),
      timeline: both(earlier.timeline, op.timeline),
      send: both(earlier.send, op.send),
      files: both(earlier.files, op.files),
      load: both(earlier.load, op.load),
      feedback: feedback.length > 1 ? feedback.map(jsonToText).join('\n') : feedback[0],
      ...narrow({ only: earlier.only, without: earlier.without }, op),
      reflect: op.reflect ?? earlier.reflect,
      verify: op.verify ?? earlier.verify,
    });
  }
}
