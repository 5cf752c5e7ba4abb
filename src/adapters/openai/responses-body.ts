/// <reference lib="es2024.string" />
import type { JsonObject } from '../../../machines/json.js';
import { listIn, objectIn } from '../../define/json/loose-json.js';
import type { Message, ModelFile, ModelRequest } from '../../define/model.js';
import { withoutUserAfterTool } from '../provider/message-order.js';
import { replySchema, toolSchema } from '../provider/wire-schema.js';
import { dataUrlOf } from './chat-body.js';
import { echoOf } from './echo.js';
import type { Quirks } from './quirks.js';

/** The body of a request to the Responses API. The server keeps nothing, so reasoning travels with the history, encrypted. */
export function responsesBody(request: ModelRequest, model: string, params: JsonObject, quirks: Quirks): object {
  const { messages, tools, schema, purpose } = request;
  // The params may have been written for chat completions, before the server sent us here.
  const { reasoning_effort: effort, verbosity, max_tokens, max_completion_tokens, stream_options, ...rest } = params;
  const format = schema && {
    type: 'json_schema',
    name: 'reply',
    strict: false,
    ...replySchema(schema, !quirks.has('noStrict')),
  };
  const keepsReasoning = !quirks.has('noEncryptedReasoning');
  return {
    model,
    stream: true,
    store: false,
    max_output_tokens: max_completion_tokens ?? max_tokens,
    ...rest,
    ...(keepsReasoning && { include: [...new Set([...listIn(rest.include), 'reasoning.encrypted_content'])] }),
    ...(effort && { reasoning: { effort, ...objectIn(rest.reasoning) } }),
    ...((format || verbosity) && { text: { verbosity, format, ...objectIn(rest.text) } }),
    input: withoutUserAfterTool(messages, true).flatMap((message) => itemsOf(message, keepsReasoning)),
    ...(tools?.length && {
      // Tools are strict here unless they say otherwise, and strict mode has no optional params.
      tools: tools.map((tool) => ({
        type: 'function',
        ...tool,
        parameters: toolSchema(tool.parameters),
        strict: false,
      })),
    }),
    ...(tools && purpose.kind === 'forge' && !quirks.has('noToolChoice') && { tool_choice: 'required' }),
  };
}

function itemsOf(message: Message, keepsReasoning: boolean): object[] {
  const text = message.content.toWellFormed();
  if (message.role !== 'assistant') {
    const content = message.files?.length ? [...message.files.map(filePart), { type: 'input_text', text }] : text;
    return message.role === 'tool'
      ? [{ type: 'function_call_output', call_id: message.callId, output: content }]
      : [{ role: message.role, content }];
  }
  const { reasoning_items: reasoning, phase } = echoOf(message);
  return [
    ...(keepsReasoning ? listIn(reasoning).map(objectIn) : []),
    ...(text ? [{ role: 'assistant', content: text, phase }] : []),
    ...(message.calls ?? []).map(({ id, ...call }) => ({ type: 'function_call', call_id: id, ...call })),
  ];
}

function filePart(file: ModelFile): object {
  return file.mediaType.startsWith('image/')
    ? { type: 'input_image', image_url: dataUrlOf(file), detail: 'auto' }
    : { type: 'input_file', filename: file.name, file_data: dataUrlOf(file) };
}
