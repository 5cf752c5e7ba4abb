import type { Protocol } from '../../../machines/prompt.js';
import type { LoopSpec } from '../../define/loop.js';

/** Whom a prompt is written for. */
export interface PromptTarget {
  readonly loop: LoopSpec;
  readonly model: string;
  readonly protocol: Protocol;
  readonly nonce: string;
}
