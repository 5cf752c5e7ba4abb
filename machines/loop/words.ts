// Replies, questions and remarks pass between the user and a run that is under way. They are held in the context while
// their guards check them, and are delivered only then. The states that check them are `replyGuards`, `questionGuards`
// and `remarkGuards`. A chart has those only if its loop has such guards.
import { addNotes, changeCall, changeLastTurn, lastTurn } from '../history.js';
import { jsonToText } from '../json.js';
import type { Wait } from '../wait.js';
import type { LoopContext, OpEvent, RunFacts } from './context.js';
import type { Update } from './events.js';
import { applyChanges } from './ops.js';
import { hasGuardsAt } from './position.js';

/** Whether a question or a remark has to wait for a guard, the run's own or an ancestor's. */
export function holdsWords(run: RunFacts): boolean {
  return hasGuardsAt(run, 'question');
}

export function questionOf(wait: Wait): string {
  return ('question' in wait && wait.question) || '';
}

export function holdRemark({ history }: LoopContext): Update {
  return {
    held: { kind: 'remark', text: lastTurn(history).thought },
    history: changeLastTurn(history, { thought: '' }),
  };
}

export function holdQuestion(context: LoopContext): Update {
  const wait = context.wait as Wait;
  return { held: { kind: 'question', text: questionOf(wait), wait }, wait: null };
}

/**
 * Applies a guard's verdict to a held question or remark. `op.Exit` replaces the text, and `op.Continue` removes it.
 * The model is told only when its question is removed.
 */
export function amendWords(context: LoopContext, op: OpEvent): Update {
  const { held } = context;
  if (!held) return {};
  if (op.type === 'op.Exit') return { held: { ...held, text: op.answer ?? held.text } };
  // The job has begun already, so its wait stays, with no question.
  if (held.kind !== 'question' || held.wait.kind === 'job') return { held: { ...held, text: '' } };
  return {
    held: null,
    ...applyChanges(context, { feedback: `Not asked: ${jsonToText(op.feedback ?? 'ask in another way.')}` }),
  };
}

export function deliverWords({ held, history, call }: LoopContext): Update {
  if (!held) return {};
  if ('note' in held) return { held: null, history: addNotes(history, [held.note]) };
  if (held.kind === 'remark') return { held: null, history: changeLastTurn(history, { thought: held.text }) };

  const [written, asked] = [questionOf(held.wait), held.text];
  const wait = { ...held.wait, question: asked } as Wait;
  if (asked === written) return { held: null, wait };
  // A guard has reworded the question. The call's params get the new text, so that the model and the thread see what
  // the user was really asked.
  const reword = (value: unknown): unknown => (typeof value === 'string' ? value.split(written).join(asked) : value);
  const args = JSON.parse(JSON.stringify(lastTurn(history).calls[call]?.args ?? {}), (_, value) => reword(value));
  return { held: null, wait, history: changeCall(history, call, { args }) };
}

/** Delivers the attachment that has just passed the input guards, and holds the next one for them. */
export function holdNextAttachment(context: LoopContext): Update {
  const [note, ...unchecked] = context.unchecked ?? [];
  return {
    ...deliverWords(context),
    ...(note && { held: { kind: 'attachment', text: [note.name, note.text ?? []].flat().join('\n'), note } }),
    unchecked,
  };
}

/** Adds secrets to those that the context has, without repeats. */
export function addSecrets({ secrets = [] }: Pick<LoopContext, 'secrets'>, more: readonly string[] = []): Update {
  return more.every((secret) => secrets.includes(secret)) ? {} : { secrets: [...new Set([...secrets, ...more])] };
}
