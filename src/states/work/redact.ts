// What a user says passes `redact` wherever it goes: after the input too, and into children.
import type { LoopContext } from '../../../machines/loop/context.js';
import type { LoopSpec } from '../../define/loop.js';

/** By the `redact` of each of these loops, the root's first. */
export function redactedBy(lineage: readonly LoopSpec[], text: string): string {
  return lineage.reduce((rest, { redact }) => redact(rest), text);
}

/** The last of these loops, whose `redact` also takes out what those above it do. A handler may hand a child the input whole. */
export function withRedactsAbove(lineage: readonly LoopSpec[]): LoopSpec {
  const loop = lineage.at(-1) as LoopSpec;
  if (!lineage.some(({ config }) => config.redact && config.redact !== loop.redact)) return loop;
  return { ...loop, redact: (text) => redactedBy(lineage, text) };
}

/** The context as a child's stages see it. A steer has passed the root's `redact` as it came in, but not those below. */
export function withRedactedSteers(context: LoopContext, lineage: readonly LoopSpec[]): LoopContext {
  const below = lineage.slice(1).filter(({ config }) => config.redact);
  const { steering, history } = context;
  if (steering.count === 0 || below.length === 0) return context;
  return {
    ...context,
    steering: { ...steering, pending: steering.pending.map((text) => redactedBy(below, text)) },
    history: history.map((turn) => {
      if (!turn.notes.some(({ kind }) => kind === 'steer')) return turn;
      const notes = turn.notes.map((note) =>
        note.kind === 'steer' ? { ...note, text: redactedBy(below, note.text) } : note,
      );
      return { ...turn, notes };
    }) as unknown as LoopContext['history'],
  };
}
