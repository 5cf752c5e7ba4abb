import type { Protocol, Wording } from '../../../machines/prompt.js';
import type { ActionSpec } from '../../define/action.js';
import type { LoopSpec } from '../../define/loop.js';
import { offersLists } from './offered.js';

/**
 * All that decides how a history is written as messages. The earlier conversation needs no `loop`, so that a debugger
 * can rebuild it without one.
 */
export interface Reader {
  readonly wording: Wording;
  readonly model: string;
  readonly protocol: Protocol;
  readonly nonce: string;
  readonly loop?: LoopSpec;
}

/** All that decides how a turn's prompt is written. */
export interface PromptTarget extends Reader {
  readonly loop: LoopSpec;
}

/** Caches the wording by the loop's actions, which are the same object in every copy of a loop that a stage makes. */
const wordings = new WeakMap<LoopSpec['actions'], Wording>();

export function findWording(loop: LoopSpec): Wording {
  const known = wordings.get(loop.actions);
  if (known) return known;
  const blocks = listBlocks([...loop.actions.values()]);
  const wording: Wording = {
    loop: loop.name,
    ...((loop.config.reactive || loop.query) && { marksQuery: true }),
    ...(offersLists(loop) && { offersLists: true }),
    ...(blocks.length > 0 && { blocks, standingBlocks: listBlocks(loop.standing) }),
  };
  wordings.set(loop.actions, wording);
  return wording;
}

export function listBlocks(actions: readonly ActionSpec[]): NonNullable<Wording['blocks']> {
  return actions.flatMap(({ name, tags = {} }) =>
    Object.entries(tags).map(([tag, { param }]) => ({ action: name, tag, param })),
  );
}
