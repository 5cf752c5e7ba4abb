// Turns a parsed reply into the calls that it means. Blocks go into their params, and a reply that can be read in two
// ways is refused.
import { isJsonObject, type Json } from '../../../machines/json.js';
import type { StreamDestination, Tag } from '../../define/action.js';
import { ANSWER_NODE } from '../../define/events.js';
import { ANSWER_ACTION, THOUGHT_FIELD } from '../../define/reserved-names.js';
import type { Shape } from '../../define/schema/schema.js';
import { propertiesOf } from '../../define/schema/walk.js';
import type { Block, ParsedReply, WrittenCall } from './draft.js';
import { type Problem, problems, writtenCall } from './problems.js';
import { holdsMarker, withoutMarkers } from './stray-markers.js';
import { endsThinkingInCall, holdsWrittenCall } from './written-call.js';

/** What the reader has to know of an action that may come. */
export interface ExpectedAction {
  readonly targets: ReadonlyMap<string, StreamDestination>;
  readonly tags?: Readonly<Record<string, Tag>>;
  readonly shape?: Shape;
}

export type ExpectedActions = ReadonlyMap<string, ExpectedAction>;

export type Meaning =
  { readonly calls: readonly WrittenCall[]; readonly thoughts: readonly string[]; readonly notice?: string } | Problem;

const FINISH_ACTION = 'finish';
const CONTROL_TOKEN_AT_END = /\s?<\|(?:return|end|im_end|eot_id|endoftext)\|>$/;

export function interpretJson(parsed: ParsedReply, actions: ExpectedActions): Meaning {
  if (!parsed.ok) return parsed;
  const filled = withBlocks(parsed.calls, parsed.blocks, actions);
  if ('problem' in filled) return filled;
  const thoughts = filled.flatMap(({ fields: { [THOUGHT_FIELD]: thought } }) =>
    typeof thought === 'string' && thought ? thought : [],
  );
  const calls = filled.map(({ action, fields: { [THOUGHT_FIELD]: _thought, ...fields } }) => ({ action, fields }));
  // A call after one that ends the run is refused, since there would be no turn in which to tell the model that it
  // never ran.
  const order = [...calls.map(({ action }) => action), ...parsed.passedOver.filter((action) => actions.has(action))];
  const ending = calls.findIndex(({ action }) => action === ANSWER_ACTION || action === FINISH_ACTION);
  if (ending >= 0 && order.slice(ending + 1).some((action) => action !== FINISH_ACTION))
    return { problem: problems.afterEnding };
  return { calls, thoughts, ...(parsed.hasLooseObject && { notice: problems.looseObject }) };
}

/**
 * Reads plain text as the answer. `raw` is the reply as it came, and `text` is what is left of it without the thinking.
 */
export function interpretPlainText(text: string, raw: string, actions: ExpectedActions): Meaning {
  if (holdsWrittenCall(text || raw, (name) => actions.has(name)) || endsThinkingInCall(raw)) return writtenCall;
  if (!text) return { problem: problems.empty };
  const param = findAnswerParam(actions);
  const fields = param ? { [param]: text.replace(CONTROL_TOKEN_AT_END, '') } : {};
  return { calls: [{ action: ANSWER_ACTION, fields }], thoughts: [] };
}

export function findAnswerParam(actions: ExpectedActions): string | undefined {
  const { tags = {}, shape } = actions.get(ANSWER_ACTION) ?? {};
  const strings = Object.entries(propertiesOf(shape?.json ?? {})).filter(([, { type }]) => type === 'string');
  return Object.values(tags)[0]?.param ?? strings[0]?.[0];
}

/**
 * Fills params from blocks. A tag's blocks go, in order, to the calls that take that tag. If the counts differ, they go
 * only to the calls that left the param empty. If they still differ, the reply is refused. Blocks of a tag that no call
 * takes are ignored.
 *
 * A param that is given both in the JSON and in a block must be the same in both, unless the JSON only points to the
 * block, as "see below" does.
 */
function withBlocks(
  written: readonly WrittenCall[],
  blocks: readonly Block[],
  actions: ExpectedActions,
): WrittenCall[] | Problem {
  const calls = [...written];
  for (const tag of new Set(blocks.map((block) => block.tag))) {
    const texts = blocks.filter((block) => block.tag === tag).map(({ text }) => text);
    const takers = calls.flatMap(({ action, fields }, index) => {
      const param = actions.get(action)?.tags?.[tag]?.param;
      if (!param) return [];
      const value = fields[param];
      return {
        action,
        fields,
        index,
        param,
        given: typeof value === 'string' ? withoutBlockMarkers(value, tag).trim() : '',
      };
    });
    const filled = takers.length === texts.length ? takers : takers.filter(({ given }) => !given);
    if (takers.length > 0 && filled.length !== texts.length) return { problem: problems.blockForEach(tag) };
    for (const [place, { action, fields, index, param, given }] of filled.entries()) {
      const text = texts[place] ?? '';
      if (given && !text.trim()) continue;
      if (given && given !== text.trim() && !pointsToBlock(given, tag)) return { problem: problems.twoValues(param) };
      calls[index] = { action, fields: { ...fields, [param]: text } };
    }
  }
  return calls;
}

function pointsToBlock(value: string, tag: string): boolean {
  const pointer = /^\W*(?:(?:see|as|in|the|answer|is|follows|below|block|next|tagged)\W*)*$/i;
  return value.length < 80 && pointer.test(value.replace(tag, ''));
}

/** A param's text without the markers of its block around it. */
function withoutBlockMarkers(text: string, tag: string): string {
  if (!text.includes(`<|${tag}_`)) return text;
  const opener = new RegExp(String.raw`^\s*<\|${tag}_\w+\|>\r?\n?`);
  const closer = new RegExp(String.raw`\r?\n?<\|${tag}_END_\w+\|>\s*$`);
  return text.replace(opener, '').replace(closer, '');
}

/**
 * Keeps the prompt's markers, whole or broken, from reaching a handler or a reader. They are removed from answers and
 * thoughts, and from the ends of a tagged param. If any other value has a marker with the run's nonce, the reply is
 * refused.
 */
export function removeMarkers(meaning: Exclude<Meaning, Problem>, actions: ExpectedActions, nonce: string): Meaning {
  const calls = meaning.calls.map(({ action, fields }) => {
    const { tags = {}, targets = [] } = actions.get(action) ?? {};
    const cleared = { ...fields };
    const clear = (param: string | undefined, change: (text: string) => string): void => {
      const value = param && cleared[param];
      if (param && typeof value === 'string') cleared[param] = change(value);
    };
    const unmark = (text: string): string => withoutMarkers(text, nonce);
    for (const [tag, { param }] of Object.entries(tags)) clear(param, (text) => withoutBlockMarkers(text, tag));
    for (const [param, { nodeId }] of targets) if (nodeId === ANSWER_NODE) clear(param, unmark);
    if (action === ANSWER_ACTION) clear(findAnswerParam(actions), unmark);
    return { action, fields: cleared };
  });
  if (calls.some(({ fields }) => isMarked(fields, nonce))) return { problem: problems.copiedMarker };
  return { ...meaning, calls, thoughts: meaning.thoughts.map((thought) => withoutMarkers(thought, nonce)) };
}

function isMarked(value: Json | undefined, nonce: string): boolean {
  if (typeof value === 'string') return holdsMarker(value, nonce);
  return (isJsonObject(value) || Array.isArray(value)) && Object.values(value).some((item) => isMarked(item, nonce));
}
