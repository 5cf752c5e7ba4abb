/// <reference lib="es2024.string" />
// A request's messages in the AI SDK's terms.
import type { JsonObject } from '../../../machines/json.js';
import { listIn, objectIn } from '../../define/json/loose-json.js';
import type { Message, ModelFile } from '../../define/model.js';
import { defuse } from '../../model/prompt/text.js';
import type { WireRequest } from '../provider/provider-model.js';
import { PLACEHOLDER_SIGNATURE, type Quirk, type Quirks } from '../provider/quirks.js';
import { type ByProvider, type LanguageModel, usesResponsesApi } from './language-model.js';

type Converted = { role: Message['role']; content: string | object[]; providerOptions?: ByProvider };

/**
 * If a server has objected to any of these fields, reasoning is left out, since the provider's package chooses the
 * field.
 */
const refusesReasoning: readonly Quirk[] = [
  'no_reasoning',
  'no_reasoning_content',
  'no_reasoning_details',
  'noEncryptedReasoning',
];
const unsigned = { thoughtSignature: PLACEHOLDER_SIGNATURE };

export function convertPrompt(request: WireRequest, model: LanguageModel, cacheMark: ByProvider): object[] {
  const { messages, cacheMarks, quirks } = request;
  const isV3 = model.specificationVersion === 'v3';
  // In the Responses API, a result with a cache mark is a list of parts. Every result gets that form, so that its bytes
  // stay the same when the mark moves on.
  const listsResults = cacheMarks.length > 0 && usesResponsesApi(model);
  const toolNames = new Map<string, string>();
  const prompt: Converted[] = [];

  for (const [index, message] of messages.entries()) {
    const { role, files = [] } = message;
    // Servers reject half a surrogate pair, which cutting a text can leave behind.
    const text = message.content.toWellFormed();
    // Claude's providers read a mark from the message, and OpenAI's from the part.
    const mark = cacheMarks.includes(index) ? { providerOptions: cacheMark } : {};
    const [onMessage, onPart] = quirks.has('claude') ? [mark, {}] : [{}, mark];
    const textPart = { type: 'text', text, ...onPart };
    if (role === 'system') prompt.push({ role, content: text, ...mark });
    else if (role === 'user')
      prompt.push({ role, content: [...files.map((file) => convertFile(file, isV3)), textPart], ...onMessage });
    else if (role === 'assistant') {
      for (const { id, name } of message.calls ?? []) toolNames.set(id, name);
      prompt.push({ role, content: convertReply(message, text, quirks) });
    } else {
      const output =
        files.length > 0 || listsResults
          ? { type: 'content', value: [textPart, ...files.map((file) => convertResultFile(file, isV3))] }
          : { type: 'text', value: text };
      const { callId: toolCallId } = message;
      const result = { type: 'tool-result', toolCallId, toolName: toolNames.get(toolCallId), output, ...onPart };
      // Gemini wants the results of one reply's calls in one message.
      const earlier = prompt.at(-1)?.role === 'tool' ? (prompt.pop()?.content as object[]) : [];
      prompt.push({ role, content: [...earlier, result], ...onMessage });
    }
  }
  return dropUnpairedWork(prompt);
}

/**
 * Drops each call of a provider's own tool that has no result, and each result that has no call, since providers refuse
 * those. Calls in the last reply stay if only results follow it: Claude postpones such a call when it also calls an
 * action, and runs it in its next reply.
 */
function dropUnpairedWork(prompt: Converted[]): Converted[] {
  const listWork = ({ role, content }: Converted): JsonObject[] =>
    role === 'assistant' ? (content as JsonObject[]).filter((part) => part.providerExecuted || part.output) : [];
  const work = prompt.flatMap(listWork);
  if (work.length === 0) return prompt;
  const [calls, results] = ['tool-call', 'tool-result'].map(
    (kind) => new Set(work.filter(({ type }) => type === kind).map(({ toolCallId }) => toolCallId)),
  );
  const last = prompt.findLast(({ role }) => role !== 'tool');
  const unpaired = new Set<object>(work.filter(({ toolCallId: id }) => !calls?.has(id) || !results?.has(id)));
  for (const part of last ? listWork(last) : []) if (part.type === 'tool-call') unpaired.delete(part);
  return prompt.map(({ content, ...message }) => ({
    ...message,
    content: typeof content === 'string' ? content : content.filter((part) => !unpaired.has(part)),
  }));
}

/**
 * Rebuilds an earlier reply. The order and metadata of its parts come from the echo. The text and the calls come from
 * the history, since the engine may have mended them.
 */
function convertReply({ calls = [], echo }: Message & { role: 'assistant' }, text: string, quirks: Quirks): object[] {
  const keepsReasoning = !refusesReasoning.some((quirk) => quirks.has(quirk));
  const parts = listIn(objectIn(echo).parts)
    .map(objectIn)
    .filter(({ type }) => keepsReasoning || type !== 'reasoning');
  const blocks = parts.filter(({ type }) => type === 'text');
  const keepsBlocks =
    blocks.some((block) => block.text) &&
    stripWhitespace(blocks.map((block) => block.text).join('')).endsWith(stripWhitespace(text));
  const texts: JsonObject[] = text.trim() && !keepsBlocks ? [{ type: 'text', text }] : [];
  const toolCalls = calls.map(
    ({ id, name, arguments: json }, index): JsonObject => ({
      type: 'tool-call',
      toolCallId: id,
      toolName: name,
      input: JSON.parse(json),
      ...(index === 0 &&
        quirks.has('signatureOnEveryStep') && { providerOptions: { google: unsigned, vertex: unsigned } }),
    }),
  );
  const echoed = parts.flatMap((part): object[] => {
    if (part.type === 'reasoning' || part.toolCallId) return [part];
    if (part.type === 'text' && keepsBlocks) return part.text ? [{ ...part, text: defuse(String(part.text)) }] : [];
    // The engine's text is that of the last block.
    if (part.type === 'text' && part.text !== undefined && part !== blocks.at(-1)) return [];
    const own = (part.type === 'text' ? texts : toolCalls).shift();
    const providerOptions = quirks.has('no_extra_content') ? undefined : part.providerOptions;
    return own ? [{ ...own, ...(providerOptions && { providerOptions }) }] : [];
  });
  // Providers' packages leave out reasoning that is empty.
  const needsBlank = quirks.has('reasoningOnEveryReply') && !parts.some(({ type }) => type === 'reasoning');
  return [...(needsBlank ? [{ type: 'reasoning', text: ' ' }] : []), ...echoed, ...texts, ...toolCalls];
}

function stripWhitespace(text: string): string {
  return text.replace(/\s+/g, '');
}

function convertFile({ name, mediaType, base64 }: ModelFile, isV3: boolean): object {
  return { type: 'file', filename: name, mediaType, data: isV3 ? base64 : { type: 'data', data: base64 } };
}

function convertResultFile(file: ModelFile, isV3: boolean): object {
  if (!isV3) return convertFile(file, isV3);
  return { ...convertFile(file, isV3), type: file.mediaType.startsWith('image/') ? 'image-data' : 'file-data' };
}
