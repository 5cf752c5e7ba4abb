/// <reference lib="es2024.string" />
import type { JsonObject } from '../../../machines/json.js';
import { listIn } from '../../define/json/loose-json.js';
import type { Message, ModelFile, ToolSpec } from '../../define/model.js';
import { cached } from '../provider/cached.js';
import type { AdapterOptions } from '../provider/options.js';
import type { WireRequest } from '../provider/provider-model.js';
import { defaultTokenLimit, PLACEHOLDER_SIGNATURE, type Quirks } from '../provider/quirks.js';
import { toReplySchema } from '../provider/wire-schema.js';
import { echoOf, reasoningFields } from './echo.js';

const streamOptions = { include_usage: true };
const unsigned = { google: { thought_signature: PLACEHOLDER_SIGNATURE } };
export const breakpoint = { prompt_cache_breakpoint: { mode: 'explicit' } };

const convertTool = cached((tool: ToolSpec) => ({ type: 'function', function: tool }));

const converterFor = cached((quirks: Quirks) => cached((message: Message) => convertMessage(message, quirks)));

const partsConverterFor = cached((quirks: Quirks) => cached((message: Message) => convertMessage(message, quirks, {})));

/** The body of a request for a chat completion. */
export function buildChatBody(
  request: WireRequest,
  model: string,
  params: JsonObject,
  cache: AdapterOptions['cache'],
): object {
  const { messages, tools, schema, quirks, cacheMarks } = request;
  const format = schema && { name: 'reply', ...toReplySchema(schema, !quirks.has('noStrict')) };
  const mark = quirks.has('claude')
    ? { cache_control: { type: 'ephemeral', ...(cache === '1h' && { ttl: cache }) } }
    : breakpoint;
  // Only content that is a list of parts can hold a cache mark. Unmarked messages get that form too, so that their
  // bytes stay the same when the mark moves on.
  const convert = (cacheMarks.length > 0 ? partsConverterFor : converterFor)(quirks);
  return {
    model,
    stream: true,
    stream_options: quirks.has('noStreamOptions') ? undefined : streamOptions,
    max_tokens: params.max_completion_tokens ? undefined : defaultTokenLimit(quirks),
    ...params,
    messages: messages.map((message, index) =>
      cacheMarks.includes(index) ? convertMessage(message, quirks, mark) : convert(message),
    ),
    ...(tools?.length && { tools: tools.map(convertTool) }),
    // With one tool this forces the call, and more servers know it than the form that names the tool.
    ...(request.forcesTool && { tool_choice: 'required' }),
    ...(format && { response_format: { type: 'json_schema', json_schema: format } }),
  };
}

function convertMessage(message: Message, quirks: Quirks, mark?: object): object {
  // Servers reject half a surrogate pair, which cutting a text can leave behind.
  const text = message.content.toWellFormed();
  if (message.role !== 'assistant') {
    const { role, files = [] } = message;
    const content = mark || files.length > 0 ? [...files.map(convertFile), { type: 'text', text, ...mark }] : text;
    return role === 'tool' ? { role, tool_call_id: message.callId, content } : { role, content };
  }
  const echo = echoOf(message);
  const field = reasoningFields.find((name) => name in echo && !quirks.has(`no_${name}`));
  const reasoning = {
    ...(quirks.has('reasoningOnEveryReply') && { reasoning_content: '' }),
    ...(field && { [field]: echo[field] }),
  };
  if (!message.calls?.length) return { role: 'assistant', content: text, ...reasoning };
  const signatures = quirks.has('no_extra_content') ? [] : [...listIn(echo.extra_content)];
  if (quirks.has('signatureOnEveryStep')) signatures[0] ??= unsigned;
  return {
    role: 'assistant',
    content: text || null,
    ...reasoning,
    tool_calls: message.calls.map(({ id, name, arguments: json }, index) => ({
      id,
      type: 'function',
      function: { name, arguments: json },
      ...(signatures[index] && { extra_content: signatures[index] }),
    })),
  };
}

function convertFile(file: ModelFile): object {
  return file.mediaType.startsWith('image/')
    ? { type: 'image_url', image_url: { url: toDataUrl(file) } }
    : { type: 'file', file: { filename: file.name, file_data: toDataUrl(file) } };
}

export function toDataUrl({ mediaType, base64 }: ModelFile): string {
  return `data:${mediaType};base64,${base64}`;
}
