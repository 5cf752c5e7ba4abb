import type { Protocol, Wording } from '../../../machines/prompt.js';
import type { ActionSpec } from '../../define/action.js';
import type { LoopSpec } from '../../define/loop.js';
import { offersLists } from './offered.js';

/** Whom a history is written for. The earlier conversation needs no `loop`, so a debugger can write it again without one. */
export interface Reader {
  readonly wording: Wording;
  readonly model: string;
  readonly protocol: Protocol;
  readonly nonce: string;
  readonly loop?: LoopSpec;
}

/** Whom a prompt is written for. */
export interface PromptTarget extends Reader {
  readonly loop: LoopSpec;
}

/** By the loop's actions, since under a parent's `redact` each stage has its own copy of the loop. */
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
