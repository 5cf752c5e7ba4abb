import type { ActionSpec } from '../../define/action.js';
import { ANSWER_ACTION } from '../../define/built-in-actions.js';
import { propertiesOf } from '../../define/schema/schema.js';
import type { Reading } from './incoming-reply.js';

const THINKING = /^\s*<(think|thinking)>[\s\S]*?(?:<\/\1>|$)|^(?:(?!<think>)[\s\S])*?\n<\/think>\n/;
const CALL_MARKUP = /^(?:<tool_call>|<function[=_]|\[TOOL_CALLS\]|<\|python_tag\|>)|<\/tool_call>$/;
const CALL_JSON = /^(?:```\w*\s*)?\[?\s*\{\s*"(?:name|@action)"\s*:\s*"([^"]+)"/;

/** Under the `tools` protocol, text with no call after it is the answer, unless it is a call that the server didn't parse. */
export function readPlainText(reply: string, actions: ReadonlyMap<string, ActionSpec>): Reading {
  const text = (reply.includes('think') ? reply.replace(THINKING, '') : reply).trim();
  if (!text) return { problem: 'The reply was empty. Call a tool.' };
  if (CALL_MARKUP.test(text) || actions.has(CALL_JSON.exec(text)?.[1] ?? '')) {
    return { problem: 'You wrote a tool call as text, where it does nothing. Make a real tool call.' };
  }
  const param = answerParamOf(actions.get(ANSWER_ACTION));
  return { calls: [{ action: ANSWER_ACTION, fields: param ? { [param]: text } : {} }], thought: '' };
}

function answerParamOf(action: ActionSpec | undefined): string | undefined {
  const strings = Object.entries(propertiesOf(action?.shape.json ?? {})).filter(([, { type }]) => type === 'string');
  return Object.values(action?.tags ?? {})[0]?.param ?? strings[0]?.[0];
}
