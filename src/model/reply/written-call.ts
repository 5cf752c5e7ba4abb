// Tells a tool call that the server left in the text from an answer that only speaks of such calls.
import { PARAMS_KEYS } from './wrappers.js';

/** Splits text into prose and, at the odd places, fenced or inline code. */
const CODE = /(^ {0,3}```[^`]*(?:``?[^`]+){0,1000}(?:```)?|`[^`\n]+`)/m;
const AS_EXAMPLE = /\b(?:example|for instance|e\.g\.|such as|would|looks? like|format|syntax)\b/i;

/** The tags and control tokens that open a call, with the start of one after them. */
const CALL_MARKUP = new RegExp(
  String.raw`(?:<[|｜]?[\w:｜]{0,20}(?:tool|function)[_▁](?:call|use|code|request)[\w▁]{0,20}[|｜]?>|\[TOOL_(?:CALLS|REQUEST)\]|<\|(?:python_tag|START_ACTION)\|>|<TOOLCALL>)` +
    String.raw`(?:\s{0,20}(?:[{[]|<(?!\/)|[\w.:-]{1,80}(?:[{[(]|\n?<\w))|\n|$)` +
    String.raw`|<function[= ][^>\n]{1,80}>\s{0,20}[<{]|<[\w:｜]{0,20}invoke name=[^>\n]{1,80}>\s{0,20}<|\bto=functions\.\w+\s?<\|`,
);
const NAMED_IN_MARKUP =
  /<function=([\w.-]+)>|invoke name="([\w.-]+)"|["']@action["']\s*:\s*["']([\w.-]+)|\{\s*"name"\s*:\s*"([\w.-]+)"\s*\}|^Action: *([\w.-]+)\s*\nAction Input:/gm;
const NAMED_IN_JSON = /["'](?:name|tool|tool_name|function|action|recipient_name)["']\s*:\s*["']([\w.-]+)["']/g;
const ARGUMENTS = new RegExp(
  String.raw`["'](?:${PARAMS_KEYS.filter((key) => key !== 'properties').join('|')})["']\s*:`,
);
/** A tool's definition has a name and parameters too. */
const DEFINITION = /"properties"\s*:/;
/** A call as Python writes it: in a list, or at the start of a line. */
const NAMED_AS_FUNCTION =
  /(?:^|\[)(?:print\()?([\w.-]{1,120})\((?:\s{0,20}(?:\w{1,80} ?=|\{)|\)\]?$|["'][^\n]{0,500}\)\]?$)/gm;

/**
 * Whether the text holds a tool call that the server didn't parse. That is either call markup, such as `<tool_call>{…`,
 * `<function=…>`, `[TOOL_CALLS]…`, `<invoke name=…>` or a control token, or one of the loop's actions called in JSON or
 * as `name(key=…)`.
 *
 * Tags that are only mentioned, in backticks or in a sentence, don't count. Nor does a fenced call that names an
 * unknown tool or is introduced as an example.
 */
export function holdsWrittenCall(text: string, isAction: (name: string) => boolean): boolean {
  const names = (part: string, pattern: RegExp): boolean =>
    [...part.matchAll(pattern)].some(([, ...groups]) => {
      const name = groups.join('');
      return isAction(name) || isAction(name.replace(/^\w+\./, ''));
    });
  const callsAction = (part: string): boolean =>
    names(part, NAMED_IN_MARKUP) || (names(part, NAMED_IN_JSON) && ARGUMENTS.test(part) && !DEFINITION.test(part));

  const parts = text.split(CODE);
  const prose = parts.map((part, index) => (index % 2 === 0 ? part : '…')).join('');
  if (CALL_MARKUP.test(prose) || callsAction(prose) || names(prose, NAMED_AS_FUNCTION)) return true;
  return parts.some((code, index) => {
    if (index % 2 === 0) return false;
    if (code === text || code.startsWith('```tool'))
      return callsAction(code) || names(code.replace(/^`+(?:\w*\n)?|`$/g, ''), NAMED_AS_FUNCTION);
    const leadIn = (parts[index - 1] ?? '').slice(-200);
    return code.includes('```') && callsAction(code) && !AS_EXAMPLE.test(leadIn);
  });
}

/** Whether a model's thinking ended in a tool call. What it wrote after that rests on a result that it made up. */
export function endsThinkingInCall(reply: string): boolean {
  return /\}\s{0,20}<\/tool_call>\s{0,20}<\/think>/.test(reply);
}
