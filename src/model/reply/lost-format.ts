// What is done about a model whose replies aren't in the format that it was asked for.
import { type Attempts, type Fault, isHeldToSchema } from '../../../machines/attempts.js';
import type { Model, Protocol } from '../../define/model.js';
import type { ExpectedActions } from './calls.js';

const FIRST_MARKER = /^\s*<\|(\w+)_([^_|]+)\|>\r?\n/;
/** How much of a reply `imitatesPrompt` looks at. */
export const START_CHARS = 200;

/** Whether a reply begins by copying or making up a section of the prompt. Such a reply often has no end. */
export function imitatesPrompt(text: string, actions: ExpectedActions, nonce: string): boolean {
  const [, tag = '', written] = FIRST_MARKER.exec(text.slice(0, START_CHARS)) ?? [];
  return written === nonce && ![...actions.values()].some(({ tags }) => tags?.[tag]);
}

/**
 * Whether a reply to this question wasn't JSON at all, or didn't fit its action. Words alone seldom bring a small model
 * back; a schema does.
 */
export function hasLostFormat(faults: readonly Fault[]): boolean {
  return faults.some(
    ({ code, message }) =>
      code === 'no_json' ||
      code === 'endless' ||
      code === 'misfit' ||
      /^(The parameters of |There is no action )/.test(message),
  );
}

export function hadNoJson({ code }: Fault): boolean {
  return code === 'no_json';
}

/** The protocol for the next request: the model's own, or `schema` once it has shown that it can't keep to its own. */
export function protocolFor({ protocol = 'text' }: Model, attempts: Attempts, copiesMarkers = false): Protocol {
  return (protocol === 'text' ? copiesMarkers : isHeldToSchema(attempts)) ? 'schema' : protocol;
}
