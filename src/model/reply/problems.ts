import type { Fault, FaultCode } from '../../../machines/attempts.js';
import { MAX_CALLS } from './wrappers.js';

/** Why a reply is refused: the words for the model and, if it lost its format, a code for the engine. */
export type Problem = { readonly problem: string; readonly code?: FaultCode };

/** What the model is told of a faulty reply. None of these quotes the reply, which is untrusted text. */
export const problems = {
  noAction: 'Your reply has no JSON object with an "@action" key. Respond in JSON format, starting with: {"@action":',
  onlyThinking: 'Your reply ended while you were still thinking. Think less, then write the JSON object.',
  cutOff: 'The JSON ended before it was complete. Write it again in full, and close every string and bracket.',
  halfMarker: 'Your reply ended in the middle of a block marker. Write it again in full.',
  syntax:
    'The JSON is not valid. Put commas between values and text in double quotes, and write a quote inside a string as \\".',
  backslash: 'A string in the JSON has backslashes that can be read in two ways. Write each literal backslash as \\\\.',
  tooDeep: 'The JSON is nested too deeply. Write it with fewer levels.',
  twoActions: 'The JSON object has two different "@action" names. Choose one.',
  tooManyDigits:
    'A number has too many digits to be kept exactly. Write it as a string, in quotes, if the parameter takes one.',
  tooLong: 'The reply was cut off at the length limit. Write less.',
  endless: 'The reply repeated itself without end, and was cut off. Say each thing once.',
  empty: 'The reply was empty. Call a tool.',
  writtenCall: 'You wrote a tool call as text, where it does nothing. Make a real tool call.',
  noToolCall: 'Your reply has no tool call. Give the result by calling the tool.',
  copiedMarker: 'Your reply has a marker from the prompt in its text. Write the text alone, with no markers.',
  itemWithoutAction: 'An item of the list has no "@action" key. Each item must be one action.',
  tooManyCalls: `The list has more than ${MAX_CALLS} actions. Take fewer in one turn.`,
  afterEnding: 'You ended the task and then wrote another action. Do the work first, and end in a later turn.',
  looseObject: 'Only the first JSON value of your reply was run. The actions after it were not.',
  notAnObject: 'The arguments must be exactly one JSON object, with nothing before or after it.',
  openBlock: (tag: string, nonce: string): string =>
    `A block was opened and never closed. Write it in full, between <|${tag}_${nonce}|> and <|${tag}_END_${nonce}|>.`,
  wrongNonce: (tag: string, nonce: string): string =>
    `Your blocks have the wrong markers. Copy them exactly, as in <|${tag}_${nonce}|> and <|${tag}_END_${nonce}|>.`,
  blockForEach: (tag: string): string => `Write one ${tag} block for each action that takes it, in their order.`,
  twoValues: (param: string): string =>
    `You gave "${param}" in the JSON and in a block, and they differ. Give it once.`,
  twoBlocks: (tag: string): string => `Your reply opens the ${tag} block more than once. Write it once.`,
} as const;

export const noJson: Problem = { problem: problems.noAction, code: 'no_json' };
export const writtenCall: Problem = { problem: problems.writtenCall, code: 'written_call' };

export function toBadReplyFault({ problem, code }: Problem): Fault {
  return { kind: 'bad_reply', message: problem, ...(code && { code }) };
}
