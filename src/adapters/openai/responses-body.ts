/// <reference lib="es2024.string" />
import type { JsonObject } from '../../../machines/json.js';
import { listIn, objectIn } from '../../define/json/loose-json.js';
import type { Message, ModelFile } from '../../define/model.js';
import type { WireRequest } from '../provider/provider-model.js';
import { defaultTokenLimit } from '../provider/quirks.js';
import { toReplySchema } from '../provider/wire-schema.js';
import { breakpoint, toDataUrl } from './chat-body.js';
import { echoOf } from './echo.js';

/** The body of a request to the Responses API. The server keeps nothing, so reasoning travels with the history, encrypted. */
export function buildResponsesBody(request: WireRequest, model: string, params: JsonObject): object {
  const { messages, tools, schema, quirks, cacheMarks } = request;
  // The params may have been written for chat completions, before the server asked for this API.
  const { reasoning_effort: effort, verbosity, max_tokens, max_completion_tokens, stream_options, ...rest } = params;
  const format = schema && {
    type: 'json_schema',
    name: 'reply',
    strict: false,
    ...toReplySchema(schema, !quirks.has('noStrict')),
  };
  const keepsReasoning = !quirks.has('noEncryptedReasoning');
  // Only content that is a list of parts can hold a cache mark. Unmarked messages get that form too, so that their
  // bytes stay the same when the mark moves on.
  const hasMarks = cacheMarks.length > 0 && quirks.has('cacheBreakpoints');
  const markAt = (index: number) => (hasMarks ? (cacheMarks.includes(index) ? breakpoint : {}) : undefined);
  return {
    model,
    stream: true,
    store: false,
    max_output_tokens: max_completion_tokens ?? max_tokens ?? defaultTokenLimit(quirks),
    ...rest,
    ...(keepsReasoning && { include: [...new Set([...listIn(rest.include), 'reasoning.encrypted_content'])] }),
    ...(effort && { reasoning: { effort, ...objectIn(rest.reasoning) } }),
    ...((format || verbosity) && { text: { verbosity, format, ...objectIn(rest.text) } }),
    input: messages.flatMap((message, index) => convertMessage(message, keepsReasoning, markAt(index))),
    ...(tools?.length && {
      // Tools are strict here unless they say otherwise, and strict mode has no optional params.
      tools: tools.map((tool) => ({ type: 'function', ...tool, strict: false })),
    }),
    ...(request.forcesTool && { tool_choice: 'required' }),
  };
}

function convertMessage(message: Message, keepsReasoning: boolean, mark: object | undefined): object[] {
  const text = message.content.toWellFormed();
  if (message.role !== 'assistant') {
    const { files = [] } = message;
    const content =
      mark || files.length > 0 ? [...files.map(convertFile), { type: 'input_text', text, ...mark }] : text;
    return message.role === 'tool'
      ? [{ type: 'function_call_output', call_id: message.callId, output: content }]
      : [{ role: message.role, content }];
  }
  const { reasoning_items: reasoning, remarks, phase } = echoOf(message);
  return [
    ...(keepsReasoning ? listIn(reasoning).map(objectIn) : []),
    ...listIn(remarks).map((content) => ({ role: 'assistant', content, phase: 'commentary' })),
    ...(text ? [{ role: 'assistant', content: text, phase }] : []),
    ...(message.calls ?? []).map(({ id, ...call }) => ({ type: 'function_call', call_id: id, ...call })),
  ];
}

function convertFile(file: ModelFile): object {
  return file.mediaType.startsWith('image/')
    ? { type: 'input_image', image_url: toDataUrl(file), detail: 'auto' }
    : { type: 'input_file', filename: file.name, file_data: toDataUrl(file) };
}
