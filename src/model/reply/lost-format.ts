// What is done about a model whose replies aren't in the format that it was asked for.
import { type Attempts, type Fault, isHeldToSchema } from '../../../machines/attempts.js';
import type { Model, Protocol } from '../../define/model.js';
import type { ExpectedActions } from './calls.js';

const FIRST_MARKER = /^\s*<\|(\w+)_([^_|]+)\|>\r?\n/;
const MARKER = /<\|(\w{1,80}?)(_END)?_([^\W_]{1,40})\|>/g;
const BEFORE_BLOCK = /(?:^|[\n}\]>`]) *$/;
/** How much of a reply `imitatesPrompt` looks at. */
export const START_CHARS = 200;

/**
 * Whether a reply begins by copying or making up a section of the prompt. Such a reply often has no end, so it is cut
 * off at once.
 */
export function imitatesPrompt(text: string, actions: ExpectedActions, nonce: string): boolean {
  const [, tag = '', written] = FIRST_MARKER.exec(text.slice(0, START_CHARS)) ?? [];
  return written === nonce && !isBlockTag(tag, actions);
}

/**
 * Whether a reply has markers that don't form blocks of its own: those of the prompt's sections, an opener inside the
 * JSON or inside a block, or a closer with no opener. A last block that is left open doesn't count.
 */
export function misusesMarkers(text: string, actions: ExpectedActions, nonce: string): boolean {
  let open: string | undefined;
  for (const { 1: tag = '', 2: end, 3: written, index } of text.matchAll(MARKER)) {
    if (written !== nonce) continue;
    const mayOpen = !open && isBlockTag(tag, actions) && BEFORE_BLOCK.test(text.slice(Math.max(0, index - 8), index));
    if (end ? tag !== open : !mayOpen) return true;
    open = end ? undefined : tag;
  }
  return false;
}

function isBlockTag(tag: string, actions: ExpectedActions): boolean {
  return [...actions.values()].some(({ tags }) => tags?.[tag]);
}

/**
 * Whether one of these faults was a reply that had no JSON, misused markers, never ended or didn't fit its action.
 * Telling a small model so seldom helps, but holding it to a schema does. So the retry carries the schema as
 * `request.optionalSchema`, which `openaiModel` sends as `response_format` until the server refuses one.
 */
export function hasLostFormat(faults: readonly Fault[]): boolean {
  return faults.some(({ code }) => code !== undefined && code !== 'written_call');
}

/**
 * Whether the reply had no usable JSON at all. Such a model is shown how a reply starts, instead of being told what was
 * wrong.
 */
export function hadNoJson({ code }: Fault): boolean {
  return code === 'no_json' || code === 'stray_markers';
}

/**
 * The protocol for the next request: the model's own, or `schema` once it has shown that it can't keep to its own.
 *
 * Under `tools`, a model that writes a call as text twice in a run is asked under `schema` for the rest of the run,
 * forge calls included. Those written calls then don't count towards `maxAttempts`. If the server refuses the schema,
 * or fails on it twice, the run goes back to `tools`.
 */
export function chooseProtocol({ protocol = 'text' }: Model, attempts: Attempts, copiesMarkers = false): Protocol {
  return (protocol === 'text' ? copiesMarkers : isHeldToSchema(attempts)) ? 'schema' : protocol;
}
