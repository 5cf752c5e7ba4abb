/// <reference lib="es2024.string" />
import type { JsonObject } from '../../../machines/json.js';
import { listIn } from '../../define/json/loose-json.js';
import type { Message, ModelFile, ModelRequest, ToolSpec } from '../../define/model.js';
import { cached } from '../provider/cached.js';
import { portableId, withoutUserAfterTool } from '../provider/message-order.js';
import { replySchema, toolSchema } from '../provider/wire-schema.js';
import { echoOf, reasoningFields } from './echo.js';
import type { Quirks } from './quirks.js';

const streamOptions = { include_usage: true };
/** What Gemini takes in place of a signature, on a call that another model made. */
const unsigned = { google: { thought_signature: 'skip_thought_signature_validator' } };

const wireTool = cached(({ name, description, parameters }: ToolSpec) => ({
  type: 'function',
  function: { name, description, parameters: toolSchema(parameters) },
}));

const converterFor = cached((quirks: Quirks) => cached((message: Message) => wireMessage(message, quirks)));

/** The body of a request for a chat completion. */
export function chatBody(request: ModelRequest, model: string, params: JsonObject, quirks: Quirks): object {
  const { messages, tools, schema, purpose } = request;
  const format = schema && { name: 'reply', ...replySchema(schema, !quirks.has('noStrict')) };
  return {
    model,
    stream: true,
    stream_options: quirks.has('noStreamOptions') ? undefined : streamOptions,
    ...params,
    messages: withoutUserAfterTool(messages, false).map(converterFor(quirks)),
    ...(tools?.length && { tools: tools.map(wireTool) }),
    // With one tool this forces the call, and more servers know it than the form that names the tool.
    ...(tools && purpose.kind === 'forge' && !quirks.has('noToolChoice') && { tool_choice: 'required' }),
    ...(format && { response_format: { type: 'json_schema', json_schema: format } }),
  };
}

function wireMessage(message: Message, quirks: Quirks): object {
  // Servers reject half a surrogate pair, which cutting a text can leave behind.
  const content = message.content.toWellFormed();
  const idOf = (id: string): string => (quirks.has('portableCallIds') ? portableId(id) : id);
  if (message.role === 'tool') return { role: 'tool', tool_call_id: idOf(message.callId), content };
  if (message.role !== 'assistant') {
    const { role, files } = message;
    return { role, content: files?.length ? [...files.map(filePart), { type: 'text', text: content }] : content };
  }
  const blank = quirks.has('reasoningOnEveryReply') && { reasoning_content: '' };
  if (!message.calls?.length) return { role: 'assistant', content, ...blank };
  const echo = echoOf(message);
  const field = reasoningFields.find((name) => name in echo && !quirks.has(`no_${name}`));
  const signatures = quirks.has('no_extra_content') ? [] : [...listIn(echo.extra_content)];
  if (quirks.has('signatureOnEveryStep')) signatures[0] ??= unsigned;
  return {
    role: 'assistant',
    content: content || null,
    ...blank,
    ...(field && { [field]: echo[field] }),
    tool_calls: message.calls.map(({ id, name, arguments: text }, index) => ({
      id: idOf(id),
      type: 'function',
      function: { name, arguments: text },
      ...(signatures[index] && { extra_content: signatures[index] }),
    })),
  };
}

function filePart(file: ModelFile): object {
  return file.mediaType.startsWith('image/')
    ? { type: 'image_url', image_url: { url: dataUrlOf(file) } }
    : { type: 'file', file: { filename: file.name, file_data: dataUrlOf(file) } };
}

export function dataUrlOf({ mediaType, base64 }: ModelFile): string {
  return `data:${mediaType};base64,${base64}`;
}
