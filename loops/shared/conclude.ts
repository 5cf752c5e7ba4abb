import { type FinalizeCtx, type FinalizeHook, type Outcome, op } from 'loopchart';
import * as v from 'valibot';
import { inertMarkdown, inertText } from './markdown.js';
import { counted } from './wording.js';

const output = v.object({
  answer: v.pipe(v.string(), v.trim(), v.nonEmpty(), v.description('The whole answer, in Markdown.')),
});

export interface Conclusion<Context extends FinalizeCtx> {
  /** The file name that the answer is saved under. */
  readonly artifact: string;
  /** The request for a model to write the answer. The reply is `{ answer }`. Without it, `plain` is the answer. */
  forge?(ctx: Context): { readonly name: string; readonly prompt: string; readonly data?: unknown };
  /** False sets the model's text aside, in favour of `plain`. */
  accept?(written: string, ctx: Context): boolean;
  /** The answer from vars alone, as inert Markdown. */
  plain(ctx: Context): string;
  /** Adds to either text what it must never lack, such as sources. */
  complete?(text: string, ctx: Context): string;
  /** What the artifact has below the answer. It stays out of the answer, and so of the thread. */
  appendix?(ctx: Context, answer: string): string;
}

/** A model is not asked again after these: the user said stop, nothing is left to spend, or it has just failed. */
const NO_MORE_CALLS: readonly Outcome['reason'][] = ['cancelled', 'budget', 'model_error', 'refused'];

/**
 * A `finalize` hook that leaves every run with an answer, saved as an artifact: the run's own, else one that the
 * quality tier writes, else a plain one. Its `op.Exit` forgives a limit, and no other failure.
 */
export function conclude<Vars extends object, Deps = unknown, Options extends object = object>(
  conclusion: Conclusion<FinalizeCtx<Vars, Deps, Options>>,
): FinalizeHook<Vars, Deps, Options> {
  return async (ctx) => {
    // A run that ended before its first turn did no work, and says why by itself. If an `input` guard ended it, no
    // model may be sent that input.
    if (ctx.iteration === 0) return undefined;
    const answer = ctx.outcome.answer ?? (await compose(ctx, conclusion));
    const content = [answer, conclusion.appendix?.(ctx, answer)].filter(Boolean).join('\n\n');
    try {
      await ctx.emit.artifact({ name: conclusion.artifact, content, contentType: 'text/markdown' });
    } catch {
      // A full disk must not cost the answer too. The engine has warned of it.
    }
    return ctx.outcome.answer === undefined ? op.Exit({ answer }) : undefined;
  };
}

async function compose<Context extends FinalizeCtx>(ctx: Context, conclusion: Conclusion<Context>): Promise<string> {
  const text = (await written(ctx, conclusion)) ?? conclusion.plain(ctx);
  const answer = conclusion.complete?.(text, ctx) ?? text;
  return ctx.outcome.status === 'completed' ? answer : `> **This is incomplete:** ${whyStopped(ctx)}\n\n${answer}`;
}

async function written<Context extends FinalizeCtx>(
  ctx: Context,
  conclusion: Conclusion<Context>,
): Promise<string | undefined> {
  if (!conclusion.forge || ctx.offline || NO_MORE_CALLS.includes(ctx.outcome.reason)) return undefined;
  const request = conclusion.forge(ctx);
  try {
    const { answer } = await ctx.forge({ ...request, output, tier: 'quality' });
    return conclusion.accept?.(answer, ctx) === false ? undefined : inertMarkdown(answer);
  } catch (error) {
    ctx.emit.warning(`The model could not write the answer, so it is built from the run's notes: ${messageOf(error)}`);
    return undefined;
  }
}

function whyStopped({ outcome: { reason, error }, iteration, offline }: FinalizeCtx): string {
  const cause = error ? ` (${inertText(error.message.slice(0, 300))})` : '';
  switch (reason) {
    case 'max_iterations':
      return `the run reached its limit of ${counted(iteration, 'turn')}.`;
    case 'budget':
      return 'the run used up its budget.';
    case 'spin':
      return 'the model kept repeating itself.';
    case 'cancelled':
      return 'the run was cancelled.';
    case 'model_error':
    case 'refused':
    case 'bad_replies':
      return offline ? `the run failed${cause}.` : `the model gave no usable reply${cause}.`;
    default:
      return `the run failed${cause}.`;
  }
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
