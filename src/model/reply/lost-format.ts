import type { Fault } from '../../../machines/attempts.js';
import type { ExpectedActions } from './calls.js';
import { problems } from './problems.js';

/** How `verify` refuses a call that the actions' schemas don't allow. */
const MISFIT = /^(The parameters of |There is no action )/;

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
  return faults.some((fault) => hadNoJson(fault) || fault.message === problems.endless || MISFIT.test(fault.message));
}

export function hadNoJson({ message }: Fault): boolean {
  return message.endsWith(problems.noAction);
}
