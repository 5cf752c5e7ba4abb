import type { JsonObject } from '../../machines/json.js';
import type { ModelEnd, ModelRequest, Protocol } from '../define/model.js';
import { propertiesOf } from '../define/schema/walk.js';
import { moveBlocksToParams } from './block-params.js';

/** A scripted call of one action. */
export interface ActionTurn {
  /** The name of the action to call. */
  readonly action: string;
  /** The params that the model writes. They needn't fit the schema, so you can test a rejected reply. */
  readonly params?: JsonObject;
  /**
   * What the model says before the call. Under `tools` it is the reply's text, and otherwise the thought in its JSON.
   */
  readonly thought?: string;
  /**
   * Long texts that the model writes as tagged blocks, by tag.
   *
   * Under `tools` and `schema`, each block becomes one of the string params that `params` leaves unfilled: the one that
   * is named like the tag, else the only required one, else the only one. If that is ambiguous, use `params` instead.
   */
  readonly blocks?: Readonly<Record<string, string>>;
}

/**
 * One scripted reply, which works under all three protocols.
 *
 * - `{ action, params }` calls an action, and a list of those makes several calls in one reply.
 * - `{ answer }` answers the user.
 * - A string is written exactly as it is, with `{{nonce}}` filled in.
 * - `{ text, finish: 'length' }` writes the text in the same way, and is then cut off.
 */
export type Turn =
  | ActionTurn
  | readonly ActionTurn[]
  | { readonly answer: string }
  | { readonly text: string; readonly finish?: ModelEnd['finish'] }
  | string;

/** A scripted turn, written out as a model would send it under one protocol. */
export interface ScriptedReply {
  readonly text: string;
  readonly calls: readonly { readonly name: string; readonly arguments: string }[];
  readonly finish: ModelEnd['finish'];
}

type Prompt = Pick<ModelRequest, 'messages' | 'tools' | 'schema' | 'nonce'>;

export function renderTurn(turn: Turn, protocol: Protocol, prompt: Prompt): ScriptedReply {
  if (typeof turn === 'string') return renderTurn({ text: turn }, protocol, prompt);
  if ('text' in turn) return textReply(turn.text.replaceAll('{{nonce}}', prompt.nonce), turn.finish);
  if ('answer' in turn) {
    return protocol === 'tools'
      ? textReply(turn.answer)
      : renderTurn(buildAnswerAction(turn.answer, protocol, prompt), protocol, prompt);
  }
  const actions = 'action' in turn ? [turn] : turn;
  if (!Array.isArray(actions)) {
    throw new Error(`A scripted turn needs "action", "answer" or "text", and this has none: ${JSON.stringify(turn)}`);
  }
  if (protocol === 'tools') return renderToolCalls(actions, prompt);
  return protocol === 'schema' ? renderSchemaReply(actions, prompt) : renderJsonWithBlocks(actions, prompt.nonce);
}

export function renderForge(
  name: string,
  reply: JsonObject | string,
  protocol: Protocol,
  prompt: Prompt,
): ScriptedReply {
  if (typeof reply === 'string') return renderTurn(reply, protocol, prompt);
  return renderTurn({ action: name, params: reply }, protocol === 'tools' ? 'tools' : 'text', prompt);
}

/** Cuts text as a stream would. */
export function splitIntoChunks(text: string, size: number): string[] {
  if (!(size >= 1)) throw new RangeError(`A chunk size must be at least 1, not ${size}.`);
  const chunks: string[] = [];
  for (let at = 0; at < text.length; at += size) chunks.push(text.slice(at, at + size));
  return chunks;
}

function textReply(text: string, finish: ModelEnd['finish'] = 'stop'): ScriptedReply {
  return { text, calls: [], finish };
}

function buildAnswerAction(answer: string, protocol: Protocol, { messages }: Prompt): ActionTurn {
  const takesBlock = protocol === 'schema' || messages.some(({ content }) => content.includes('FINAL_ANSWER'));
  return takesBlock
    ? { action: 'directly_answer', blocks: { FINAL_ANSWER: answer } }
    : { action: 'directly_answer', params: { answer_payload: answer } };
}

function toCallObject({ action, thought }: ActionTurn, params: JsonObject | undefined): JsonObject {
  return { '@action': action, human_readable_thought: thought, ...params };
}

function renderJsonWithBlocks(actions: readonly ActionTurn[], nonce: string): ScriptedReply {
  const objects = actions.map((turn) => toCallObject(turn, turn.params));
  const tagged = actions
    .flatMap(({ blocks = {} }) => Object.entries(blocks))
    .map(([tag, text]) => `<|${tag}_${nonce}|>\n${text}\n<|${tag}_END_${nonce}|>`);
  return textReply([JSON.stringify(objects.length === 1 ? objects[0] : objects), ...tagged].join('\n'));
}

function renderSchemaReply(actions: readonly ActionTurn[], prompt: Prompt): ScriptedReply {
  const calls = actions.map((turn) => toCallObject(turn, mergeParams(turn, prompt)));
  const isList = calls.length !== 1 || 'calls' in propertiesOf(prompt.schema ?? {});
  return textReply(JSON.stringify(isList ? { calls } : { call: calls[0] }));
}

function renderToolCalls(actions: readonly ActionTurn[], prompt: Prompt): ScriptedReply {
  return {
    text: actions.flatMap(({ thought }) => thought ?? []).join('\n'),
    calls: actions.map((turn) => ({ name: turn.action, arguments: JSON.stringify(mergeParams(turn, prompt)) })),
    finish: 'stop',
  };
}

function mergeParams({ action, params = {}, blocks }: ActionTurn, prompt: Prompt): JsonObject {
  return blocks ? moveBlocksToParams(action, params, blocks, prompt) : params;
}
