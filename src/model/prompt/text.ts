// How outside text goes into a prompt.
export { jsonToText } from '../../../machines/json.js';

/** Matches the start of one of our markers, or of a chat control token such as `<|im_end|>` or `[INST]`. */
const SPECIAL =
  /<(?=[|｜][^\s>]|\/?(?:s|start_of_turn|end_of_turn|bos|eos|tool_call|tool_response)>|<\/?SYS>>)|\[(?=\/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS)\])/g;

/**
 * Puts a space into anything that looks like a marker or a control token, so that the text can't break out of its
 * section.
 */
export function defuse(text: string): string {
  // Most texts have no match, and a search costs a fraction of a replacement that finds none.
  return text.search(SPECIAL) < 0 ? text : text.replace(SPECIAL, '$& ');
}

export function writeSection(tag: string, nonce: string, text: string): string {
  return `<|${tag}_${nonce}|>\n${defuse(text)}\n<|${tag}_END_${nonce}|>`;
}

export function joinParagraphs(...parts: readonly (string | undefined | false)[]): string {
  return parts.filter(Boolean).join('\n\n');
}

/**
 * Shortens a text to about `maxChars` characters, plus a notice of how many were cut. It keeps the start and a little
 * of the end, where errors and totals tend to be.
 */
export function clip(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const head = text.slice(0, Math.ceil(maxChars * 0.8)).replace(/[\ud800-\udbff]$/, '');
  const tail = text.slice(text.length - Math.floor(maxChars * 0.2)).replace(/^[\udc00-\udfff]/, '');
  return `${head} [… ${text.length - head.length - tail.length} characters cut …] ${tail}`;
}
